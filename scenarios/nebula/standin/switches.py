"""Switches that plant a bug in the stand-in or close one of its gaps, to show that the checks notice."""

import argparse
from enum import StrEnum


class Switch(StrEnum):
    # Bugs in a gateway
    FLOOD = "flood"  # one client gets megabytes a second
    STRAY_STATE = "stray-state"  # state goes to clients that do not hold the entity
    DOUBLE_VIEW = "double-view"  # an entity is spawned again on clients that hold it
    LEAK_SCOPES = "leak-scopes"  # interest ignores scopes
    REFUSE_JOINS = "refuse-joins"
    SHARE_SESSION = "share-session"  # clients are told the same session id
    NEW_SESSION = "new-session"  # a returning client gets a new session
    WELCOME_TWICE = "welcome-twice"  # the first client reclaims its session twice
    LOSE_PAWN = "lose-pawn"  # the second client returns to its session id, but not to its pawn
    KEEP_ORPHANS = "keep-orphans"  # a dead worker's entities stay on the clients
    DROP_CLIENTS = "drop-clients"  # losing a worker or the control plane closes the client links
    KEEP_CLAIMS = "keep-claims"  # session claims are not released
    REGISTER_ONCE = "register-once"  # a gateway does not notice that its row has gone
    IGNORE_DRAIN = "ignore-drain"
    # Bugs in a worker
    DOUBLE_PAWN = "double-pawn"
    RESTORE_TWICE = "restore-twice"
    RESTORE_HALF = "restore-half"
    RESTORE_OTHERS = "restore-others"  # as many entities come back, but not the same ones
    SLOW_RESTORE = "slow-restore"
    SLOW_TICK = "slow-tick"
    NO_PROFILE = "no-profile"  # w1 writes no profile lines
    SPARE_WORKER = "spare-worker"  # `nebula start` starts one more than it was asked for
    # Bugs in both
    NEW_ID = "new-id"  # a gateway or worker that loses the control plane comes back under another id
    # Bugs in the orchestrator
    LOSE_LEASE = "lose-lease"  # the first lease to be imported or orphaned is forgotten
    STRAND_LEASES = "strand-leases"  # a dead worker's containers stay orphans, while as many new ones stream in
    BUMP_EPOCHS = "bump-epochs"  # importing the snapshot changes the epochs
    SLOW_IMPORT = "slow-import"
    FLAP_LEASE = "flap-lease"  # admitting a worker makes the first container restore again
    SILENT_MOVE = "silent-move"  # a move has no reason
    MOVE_HELD = "move-held"
    SPLIT_GROUP = "split-group"
    NEVER_MOVE = "never-move"
    UNTYPED_SATURATION = "untyped-saturation"
    GROW_ANYWAY = "grow-anyway"  # a worker is added for a container that no worker could carry
    NEVER_GROW = "never-grow"
    # Fixes for the known gaps
    EVICT_DEAD_CLAIMS = "evict-dead-claims"
    REREGISTER_WORKERS = "reregister-workers"
    PROTOCOL_WINDOW = "protocol-window"


def switches(text: str) -> frozenset[Switch]:
    """The value of `--switches`: names separated by commas."""
    try:
        return frozenset(Switch(name) for name in text.split(",") if name)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{error}; choose from {', '.join(Switch)}") from None
