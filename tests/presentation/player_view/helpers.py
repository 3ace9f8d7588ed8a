"""Builds the player view and the other player output of a game, for the tests."""

from tracker.presentation.player_view.projection import build_player_view
from tracker.presentation.recap.builder import RecapBuilder
from tracker.presentation.recap.markup import MARKUP_FORMATS


def build_view(driver, **options):
    return build_player_view(driver.game.state, driver.session.translate, **options)


def create_recap_builder(driver, **options):
    """Return a builder of the plain-text recap for players."""
    return RecapBuilder(
        driver.game.state, driver.session.translate, MARKUP_FORMATS["text"], for_players=True, **options
    )


def format_player_output(driver):
    """Return everything that players can see as one string: the view, the recap and the post."""
    recap = create_recap_builder(driver).format_document()
    post_parts = create_recap_builder(driver).build_post_parts()
    return "\n".join([repr(build_view(driver)), recap, *post_parts])


def list_visible_names(driver):
    return [combatant.name for combatant in build_view(driver).combatants]


def list_visible_journal_lines(driver):
    return [line.text for line in build_view(driver).journal]


def list_visible_conditions(driver, combatant_index=0):
    return [line.text for line in build_view(driver).combatants[combatant_index].conditions]
