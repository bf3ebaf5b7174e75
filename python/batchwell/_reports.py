"""What a loader tells about itself."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Stats:
    """What a loader has done since it was built. It prints as a report. Times are in seconds."""

    batches: int
    samples: int
    #: Bad samples that were left out, and those that were replaced.
    skipped: int
    replaced: int
    #: Rows that were cut to their greatest length, and the share of all tokens that this took.
    truncated: int
    lost_share: float
    #: The time during which a pass was live, and how much of it the trainer waited.
    elapsed: float
    waited: float
    wait_share: float
    threads: int
    #: The workers' time, added up, and the parts of it.
    busy: float
    read: float
    decode: float
    transform: float
    #: The names and times of the slowest samples.
    slowest: list[tuple[str, float]]
    buffer_bytes: int
    arena_bytes: int
    #: What is reserved from the memory budget now, and the most that ever was.
    budget_bytes: int
    budget_peak_bytes: int
    #: One line on what limits the speed, and what to try.
    verdict: str
    _text: str = field(repr=False)

    def __str__(self) -> str:
        return self._text


@dataclass(frozen=True)
class MemoryPlan:
    """The memory that a loader needs, known before the first batch. It prints as one line."""

    #: Everything but mapped files.
    total_bytes: int
    limit_bytes: int
    #: The size of one batch buffer, and how many are filled ahead and held by the trainer.
    batch_bytes: int
    prefetch: int
    held_batches: int
    #: The workers' arenas.
    scratch_bytes: int
    #: The source's data or index, and any cache.
    source_bytes: int
    #: The order's tables, or a stream's blocks and shuffle window.
    pass_bytes: int
    #: What is fetched from a remote store ahead of need.
    fetch_bytes: int
    mapped_bytes: int
    #: Whether a stream's sizes were judged by its first rows.
    is_estimate: bool
    _text: str = field(repr=False)

    def __str__(self) -> str:
        return self._text
