"""Reads and edits the saved state of one Procgen environment, as laid out by version 0.10.7's `serialize`."""

import struct

_INT = struct.Struct("i")
_ENTITY = struct.Struct("6fi96x")  # x, y, two speeds, two radii, the type, and 24 more fields
_DODGEBALL_DOOR = 5
_DOOR_RADIUS = 1.5


def _past_text(state: bytes, at: int) -> int:
    return int(at + 4 + _INT.unpack_from(state, at)[0])


def _entities(state: bytes) -> slice:
    at = _past_text(state, 4) + 4 * 17  # the version, the game's name, its options and its range of levels
    for _ in range(2):  # two random generators
        at = _past_text(state, at + 4)
    at += 4 * 16  # the episode's counters and the size of the grid
    return slice(at + 4, at + 4 + _INT.unpack_from(state, at)[0] * _ENTITY.size)


def with_background(state: bytes, slot: int, scroll: float | None) -> bytes:
    edited, at = bytearray(state), _entities(state).stop
    _INT.pack_into(edited, at + 4, slot)
    if scroll is not None:
        struct.pack_into("f", edited, at + 12, scroll)
    return bytes(edited)


def exit_is_at_bottom(state: bytes) -> bool:
    """Whether a Dodgeball level has its door on wall 0."""
    entities = _ENTITY.iter_unpack(state[_entities(state)])
    return any(kind == _DODGEBALL_DOOR and y == _DOOR_RADIUS for _, y, *_, kind in entities)
