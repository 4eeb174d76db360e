"""Lists the parts of the pipeline that `hairpin evaluate --without` can turn off, one by one."""

from typing import NamedTuple


class Rules(NamedTuple):
    """A switch for each part of the pipeline, 1 or 0. docs/model.md says what each is for."""

    conductor: int = 1
    player: int = 1
    velocities: int = 1  # played velocities set the level
    balance: int = 1  # the tune lies above what accompanies it
    doublings: int = 1  # a track takes the played level of one that it doubles
    calm: int = 1  # ostinatos stay steady
    headroom: int = 1  # the automatic level stays short of ppp and fff
    entries: int = 1  # a loud or a short first note does not fade in
    endings: int = 1  # a loud last note holds
