"""The server's address: its LAN host, its port, and the unguessable token in its URL."""

import base64
import errno
import hmac
import ipaddress
import re
import secrets
import socket

import ifaddr

from tracker.core.errors import UserError
from tracker.core.i18n.messages import _
from tracker.storage.directories import AppDirectories
from tracker.storage.files import describe_os_error, wrap_file_errors, write_atomically

DEFAULT_PORT = 8642
_MAX_PORT_ATTEMPTS = 10
_SECRET_BYTES = 32
_TOKEN_BYTES = 15
# The interfaces of containers, virtual machines and tunnels, which players' devices cannot reach.
_VIRTUAL_ADAPTER_PATTERN = re.compile(
    r"docker|veth|br-|virbr|vmnet|vbox|tun|tap|wg|zt|tailscale|vethernet|virtual|hyper-v|wsl", re.IGNORECASE
)


def load_or_create_token(directories: AppDirectories) -> str:
    """Return the URL token. It is derived from the user's secret file, so a shared save does not reveal it."""
    secret_path = directories.web_secret_path
    with wrap_file_errors(secret_path):
        if not secret_path.exists() or len(secret_path.read_bytes()) < _SECRET_BYTES:
            rotate_token(directories)
        digest = hmac.digest(secret_path.read_bytes(), b"", "sha256")
    return base64.urlsafe_b64encode(digest[:_TOKEN_BYTES]).decode()


def rotate_token(directories: AppDirectories) -> None:
    """Write a new secret file, which changes the token that `load_or_create_token` returns."""
    secret_path = directories.web_secret_path
    with wrap_file_errors(secret_path):
        write_atomically(secret_path, secrets.token_hex(_SECRET_BYTES).encode())
        secret_path.chmod(0o600)


def detect_lan_address() -> str:
    """Return the most likely LAN address of this machine, from its interfaces and without any network traffic."""
    candidates = []
    for adapter in ifaddr.get_adapters():
        is_virtual = bool(_VIRTUAL_ADAPTER_PATTERN.search(adapter.nice_name))
        ipv4_addresses = (ipaddress.ip_address(entry.ip) for entry in adapter.ips if isinstance(entry.ip, str))
        for address in ipv4_addresses:
            if address.is_private and not address.is_loopback and not address.is_link_local:
                host = str(address)
                # Physical adapters sort first, and then the address range of home routers.
                candidates.append((is_virtual, not host.startswith("192.168."), host))
    if not candidates:
        raise UserError(
            "This machine is on no local network. Join one, or give --host 127.0.0.1 for this machine alone."
        )
    *_sort_key, best_host = min(candidates)
    return best_host


def create_listening_socket(host: str, port: int | None) -> socket.socket:
    """Listen on `host` and `port`, which default to the LAN address and the first free port from `DEFAULT_PORT`."""
    host = host or detect_lan_address()
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    candidate_ports = range(DEFAULT_PORT, DEFAULT_PORT + _MAX_PORT_ATTEMPTS) if port is None else [port]
    for candidate_port in candidate_ports:
        try:
            return socket.create_server((host, candidate_port), family=family)
        except (OSError, OverflowError, UnicodeError) as error:
            if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
                continue
            cause = describe_os_error(error) if isinstance(error, OSError) else _("there is no such port or address")
            raise UserError(
                "Nothing can be served on {host}, port {port}, since {cause}: try another --host or --port.",
                host=host,
                port=candidate_port,
                cause=cause,
            ) from None
    raise UserError(
        "Port {port} is taken, perhaps by another tracker: close it, or give another --port.", port=port or DEFAULT_PORT
    )


def build_page_url(listener: socket.socket, token: str) -> str:
    """Return the page's URL for `listener` and `token`. A wildcard host is replaced with the LAN address."""
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        try:
            host = detect_lan_address()
        except UserError:
            host = "127.0.0.1"
    if ":" in host:
        host = f"[{host}]"
    return f"http://{host}:{port}/{token}/"
