"""How students find the server: its address on the local network, as a link and as a QR code."""

import io
import ipaddress
import socket
from pathlib import Path

import psutil
import segno
from fastapi import FastAPI

from headscope.app.classroom.rooms import Key, new_key, room_of, rooms_of
from headscope.model.writing import write_file

_VIRTUAL = ("docker", "br-", "bridge", "veth", "virbr", "vmnet", "vboxnet", "tun", "utun", "tailscale", "wg")


def addresses(host: str) -> list[str]:
    """Where a server that listens on `host` can be reached, the likeliest for a lecture room first."""
    if host not in ("0.0.0.0", "::"):
        return [f"[{host}]" if ":" in host else host]
    up = {name for name, stats in psutil.net_if_stats().items() if stats.isup}
    found = [
        (name.lower().startswith(_VIRTUAL), ip.is_link_local, each.address)
        for name, interface in psutil.net_if_addrs().items()
        for each in interface
        if name in up
        and each.family == socket.AF_INET
        and not (ip := ipaddress.ip_address(each.address)).is_loopback
    ]
    return [address for *_, address in sorted(found)] or ["127.0.0.1"]


def is_local(host: str) -> bool:
    return host.startswith("127.") or host.strip("[]") in ("localhost", "::1")


def qr_picture(link: str) -> str:
    """As a data URL. Always black on white, since not every camera reads the reverse."""
    return segno.make_qr(link).svg_data_uri(light="white", omitsize=True)


def kept_key(folder: Path) -> Key:
    """The same key at every start, so that a restarted server prints the room that the class is in."""
    file = folder / "classroom-1.secret"  # the 1 is the version of this format
    if not file.exists() or not (secret := file.read_text("utf-8").strip()):
        folder.mkdir(parents=True, exist_ok=True)
        file.touch(0o600)
        write_file(file, (secret := new_key().secret).encode())
    return Key(room=room_of(secret), secret=secret)


def welcome(app: FastAPI, port: int, key: Key) -> str:
    """Opens a room, and gives what `headscope serve --classroom` prints."""
    rooms_of(app).open(key.room, key.secret)
    hosts = addresses(app.state.engine.settings.host)
    first, *others = (f"http://{host}:{port}" for host in hosts)
    join, picture = f"{first}/join/{key.room}", io.StringIO()
    segno.make_qr(join).terminal(picture, compact=True, border=2)
    lines = [
        picture.getvalue(),
        f"Students join at  {join}",
        *(f"          or at  {other}/join/{key.room}" for other in others),
        f"You present from  {first}/teach#room={key.room}&secret={key.secret}",
        "Keep that last link to yourself: whoever has it can steer the class.",
    ]
    if is_local(hosts[0]):
        lines.append("Only this computer can reach these links. Join a network and leave out --host.")
    return "\n".join(lines)
