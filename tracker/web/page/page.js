// Renders the player view and this browser's seat. It contains no game rules, and never inserts text as HTML.
"use strict";

// The server sends a heartbeat every four seconds.
const HEARTBEAT_TIMEOUT_MS = 10000;
const RETRY_DELAY_MS = 2000;
const SELECTED_NAME_STORAGE_KEY = `chosen:${location.pathname}`;
const MIN_TEXT_SCALE = 0.45;
const TEXT_SCALE_STEP = 0.05;

const findElement = (selector) => document.querySelector(selector);
let state = null;
let seating = { open: false, seat: null };
let stream = null;
let reconnectTimeoutId = 0;
let selectedName = loadSelectedName();
// The proposal that the player is composing.
let draft = { ability: "", targets: [] };
// The reason that the last request was rejected.
let errorMessage = "";

function loadSelectedName() {
  try {
    return localStorage.getItem(SELECTED_NAME_STORAGE_KEY);
  } catch {
    return null; // Some private windows disable storage.
  }
}

function saveSelectedName() {
  try {
    localStorage.setItem(SELECTED_NAME_STORAGE_KEY, selectedName);
  } catch {
    // Without storage, the selection lasts until the page is closed.
  }
}

// `attributes` is an object, or a string of class names. Falsy `children` are skipped.
function createElement(tagName, attributes, ...children) {
  const element = document.createElement(tagName);
  const entries = Object.entries(typeof attributes === "string" ? { class: attributes } : attributes);
  for (const [name, value] of entries) element.setAttribute(name, value);
  element.append(...children.filter(Boolean));
  return element;
}

const getNodeKey = (node) => `${node.nodeName} ${node.dataset?.key}`;

// Updates only the nodes of `parent` that differ from `children`, which preserves the focus and any typed input.
function patchChildren(parent, children) {
  const newNodes = children.filter(Boolean);
  newNodes.forEach((newNode, index) => {
    const node = parent.childNodes[index];
    if (!node) parent.append(newNode);
    else if (getNodeKey(node) !== getNodeKey(newNode)) node.replaceWith(newNode);
    else if (node.nodeType === Node.TEXT_NODE) node.data = newNode.data;
    else if (!node.isEqualNode(newNode)) {
      for (const { name, value } of newNode.attributes) {
        if (name !== "style") node.setAttribute(name, value);
      }
      node.style.width = newNode.style.width;
      patchChildren(node, [...newNode.childNodes]);
    }
  });
  while (parent.childNodes.length > newNodes.length) parent.lastChild.remove();
}

const createStyledText = (line) => createElement("span", line.tone, line.text);
const createTagList = (lines) => createElement("div", "tags", ...lines.map(createStyledText));
const createButton = (action, key, attributes, ...children) =>
  createElement("button", { type: "button", "data-action": action, "data-key": key, ...attributes }, ...children);
const formatQuestion = (question) => `${question.why} · ${question.dice}`;

function createCard(combatant) {
  const isDead = combatant.status === "dead";
  const hpPercent = isDead ? 0 : Math.max(0, (100 * combatant.hp) / combatant.max_hp);
  const gaugeFill = createElement("span", combatant.health.tone);
  gaugeFill.style.width = `${hpPercent}%`;
  const nameLabel = createElement("b", "party name", combatant.name);
  const hpLabel = createElement("b", combatant.health.tone, `${combatant.hp}/${combatant.max_hp}`);
  return createButton(
    "choose",
    combatant.name,
    { class: `card ${combatant.status} ${combatant.acting ? "acting" : ""}` },
    createElement("div", "spread", nameLabel, hpLabel),
    createElement("div", "gauge", gaugeFill),
    createTagList([...(isDead ? [combatant.health] : []), ...combatant.conditions, ...combatant.facts]),
  );
}

function createOrderRow(row) {
  const nameLabel = createElement("span", `name ${row.side}`, row.name);
  const healthLabel = createElement("span", "health", ...row.health.map(createStyledText));
  const heading = createElement("div", "spread", nameLabel, healthLabel);
  return createElement("li", row.acting ? "acting" : "", heading, createTagList(row.conditions));
}

function createJournalEntry(line) {
  const detail = line.detail && createElement("span", "quiet", ` · ${line.detail}`);
  return createElement("li", "", createStyledText(line), detail);
}

const createAnnouncement = (line) => createElement("div", line.tone === "good" ? "good" : "", line.text);

function createQuestionForm(question) {
  const { labels } = state;
  const input = createElement("input", { name: "text", inputmode: "tel", autocomplete: "off", maxlength: 200 });
  return createElement(
    "form",
    { "data-key": question.id },
    createElement("label", "", formatQuestion(question), input),
    createElement("button", { class: "main", value: "faces" }, labels.faces),
    createElement("button", { value: "total" }, labels.total),
    createElement("button", { value: "auto" }, labels.auto),
  );
}

function createSeatControls(seat) {
  const { labels } = state;
  const selectedAbility = seat.abilities.find((ability) => ability.name === draft.ability);
  const abilityButtons = seat.abilities.map((ability) => {
    const attributes = { "aria-pressed": ability === selectedAbility };
    const details = createElement("small", "", ability.details);
    return createButton("ability", ability.name, attributes, ability.label, details);
  });
  const targetButtons = seat.targets.map((name) =>
    createButton("target", name, { "aria-pressed": draft.targets.includes(name) }, name),
  );
  return [
    createElement("div", "choices", ...abilityButtons),
    createElement("div", "choices", ...(selectedAbility?.needs_targets ? targetButtons : [])),
    createElement(
      "div",
      "choices",
      selectedAbility && createButton("propose", "propose", { class: "main" }, labels.propose),
      seat.has_the_turn && createButton("endTurn", "endTurn", {}, labels.endTurn),
    ),
    createElement("div", "quiet", seat.note),
  ];
}

function renderSeat(playerCharacter, hasParty) {
  const { labels } = state;
  const { seat, open: isOpen } = seating;
  const questions = seat?.questions ?? [];
  const hasQuestions = questions.length > 0;
  const cue = hasQuestions ? formatQuestion(questions[0]) : (playerCharacter?.cue ?? "");
  const canAct = playerCharacter?.acting && playerCharacter.status === "up";
  findElement("#cue").textContent = errorMessage || cue;
  findElement("#cue").className = errorMessage || hasQuestions || canAct ? "now" : "";
  patchChildren(findElement("#questions"), questions.map(createQuestionForm));
  patchChildren(findElement("#seat"), seat && !hasQuestions ? createSeatControls(seat) : []);
  const shouldShowHint = hasParty && !seat && (isOpen || !playerCharacter);
  patchChildren(findElement("#mine"), [
    playerCharacter && createCard(playerCharacter),
    shouldShowHint && createElement("div", "hint quiet", isOpen ? labels.claim : labels.choose),
  ]);
}

function renderTurn() {
  const { labels } = state;
  const activeCombatant = state.combatants.find((combatant) => combatant.acting);
  const upcomingText = state.following.length ? `${labels.then} ${state.following.join(", ")}` : "";
  const caption = [activeCombatant && labels.toPlay, upcomingText].filter(Boolean).join(" · ");
  patchChildren(findElement("#turn"), [
    activeCombatant && createElement("span", `name ${activeCombatant.side}`, state.turn),
    caption && createElement("small", "", caption),
  ]);
}

function renderPage() {
  if (!state) return;
  const { labels } = state;
  const root = document.documentElement;
  root.lang = state.language;
  for (const [name, color] of Object.entries(state.theme)) root.style.setProperty(`--${name}`, color);
  findElement("meta[name=theme-color]").content = state.theme.surface;
  findElement("#stale").textContent = labels.stale;
  findElement("#title").textContent = document.title = state.title ?? labels.waiting;
  findElement("main").hidden = !state.heading;
  if (!state.heading) return;

  findElement("#heading").textContent = state.heading;
  findElement("#time").textContent = state.time;
  renderTurn();
  patchChildren(findElement("#announcements"), state.announcements.map(createAnnouncement).reverse());

  const party = state.combatants.filter((combatant) => combatant.side === "party");
  const playerCharacter = party.find((member) => member.name === (seating.seat?.name ?? selectedName));
  renderSeat(playerCharacter, party.length > 0);
  patchChildren(findElement("#party"), party.filter((member) => member !== playerCharacter).map(createCard));

  findElement("#order h2").textContent = `${labels.order} · ${state.order.length}`;
  const deadRow = state.dead && createElement("li", "quiet", `† ${state.dead}`);
  patchChildren(findElement("#order ol"), [...state.order.map(createOrderRow), deadRow]);
  findElement("#journal h2").textContent = labels.journal;
  patchChildren(findElement("#journal ol"), state.journal.map(createJournalEntry).reverse());
  fitToViewport();
}

// Scales the text down until the content fits, and scrolls the turn order to the active combatant.
function fitToViewport() {
  const main = findElement("main");
  for (let scale = 1; scale > MIN_TEXT_SCALE; scale -= TEXT_SCALE_STEP) {
    document.documentElement.style.setProperty("--scale", scale);
    if (main.scrollHeight <= main.clientHeight) break;
  }
  const orderList = findElement("#order ol");
  orderList.scrollTop = (findElement("#order .acting")?.offsetTop ?? 0) - orderList.clientHeight / 4;
}

async function sendRequest(request) {
  try {
    const response = await fetch("seat", { method: "POST", body: JSON.stringify(request) });
    errorMessage = (await response.json()).refusal;
  } catch {
    errorMessage = state.labels.failed;
  }
  renderPage();
}

// Click handlers by `data-action`. Each receives the button's `data-key`.
const ACTION_HANDLERS = {
  async choose(name) {
    if (seating.seat?.is_accepted) return;
    selectedName = selectedName === name && !seating.open ? "" : name;
    saveSelectedName();
    scrollTo(0, 0);
    if (!seating.open) return;
    await sendRequest({ type: "Claim", name });
    connectStream(); // The new connection sends the seat's cookie.
  },
  ability(name) {
    draft = { ability: draft.ability === name ? "" : name, targets: [] };
  },
  target(name) {
    const isSelected = draft.targets.includes(name);
    draft.targets = isSelected ? draft.targets.filter((target) => target !== name) : [...draft.targets, name];
  },
  async propose() {
    await sendRequest({ type: "Proposal", ticket: seating.seat.ticket, ...draft });
    if (!errorMessage) draft = { ability: "", targets: [] };
  },
  endTurn: () => sendRequest({ type: "Proposal", ticket: seating.seat.ticket }),
};

document.addEventListener("click", async (event) => {
  const { action, key } = event.target.closest("[data-action]")?.dataset ?? {};
  if (!action) return;
  errorMessage = "";
  await ACTION_HANDLERS[action](key);
  renderPage();
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  const answerMode = event.submitter.value;
  const text = answerMode === "auto" ? "" : form.elements.text.value.trim();
  if (text || answerMode === "auto") {
    sendRequest({ type: "Answer", question: form.dataset.key, text, as_total: answerMode === "total" });
  } else {
    form.elements.text.focus();
  }
});

function setStale(isStale) {
  document.body.classList.toggle("stale", isStale);
  findElement("#stale").hidden = !isStale;
}

function scheduleReconnect(delayMs) {
  clearTimeout(reconnectTimeoutId);
  reconnectTimeoutId = setTimeout(() => {
    setStale(true);
    connectStream();
  }, delayMs);
}

function handleStateMessage(json) {
  const newState = JSON.parse(json);
  if (state?.turn !== newState.turn) errorMessage = "";
  state = newState;
  setStale(state.stale);
  renderPage();
}

function handleSeatMessage(json) {
  const newSeating = JSON.parse(json);
  const oldSeat = seating.seat;
  const newSeat = newSeating.seat;
  if (newSeat?.questions.length && oldSeat?.questions[0]?.id !== newSeat.questions[0].id) {
    errorMessage = "";
    scrollTo(0, 0);
  }
  if (String(oldSeat?.targets) !== String(newSeat?.targets)) draft.targets = [];
  seating = newSeating;
  renderPage();
}

// A phone that locks drops the stream without an error event, so a heartbeat timeout also counts as a failure.
// The number of retries is unlimited.
function connectStream() {
  stream?.close();
  stream = new EventSource("events");
  const addStreamListener = (eventName, handleMessage) =>
    stream.addEventListener(eventName, (event) => {
      handleMessage(event.data);
      scheduleReconnect(HEARTBEAT_TIMEOUT_MS);
    });
  scheduleReconnect(HEARTBEAT_TIMEOUT_MS);
  addStreamListener("alive", () => {});
  addStreamListener("message", handleStateMessage);
  addStreamListener("seat", handleSeatMessage);
  stream.addEventListener("error", () => {
    stream.close();
    setStale(true);
    scheduleReconnect(RETRY_DELAY_MS);
  });
}

// A hidden page keeps no connection open, so its content is marked as stale until the full state arrives again.
function resetConnection() {
  setStale(state !== null);
  clearTimeout(reconnectTimeoutId);
  stream?.close();
  if (!document.hidden) connectStream();
}

document.addEventListener("visibilitychange", resetConnection);
addEventListener("pageshow", resetConnection);
addEventListener("online", resetConnection);
addEventListener("resize", renderPage);
connectStream();
