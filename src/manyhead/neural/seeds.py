"""Each part of a network and each step has a seed of its own, so no random state is saved."""

import hashlib
import json


def seed_of(*names: int | str) -> int:
    return int.from_bytes(hashlib.sha256(json.dumps(names).encode()).digest()[:7])
