"""The causes of lost rows, and how each is told."""

from enum import StrEnum


class Cause(StrEnum):
    BEHIND_WATERMARK = "behind_watermark"
    SHARED_WATERMARK = "shared_watermark"
    NULL_WATERMARK = "null_watermark"
    FUTURE_WATERMARK = "future_watermark"
    CLOCK_CHANGE = "clock_change"
    PRECISION = "precision"
    BACK_DATED = "back_dated"
    OVERWRITTEN = "overwritten"
    EMPTY_DESTINATION = "empty_destination"
    NEVER_COPIED = "never_copied"
    SKIPPED = "skipped"
    OVERLAPPED = "overlapped"
    VANISHED = "vanished"
    LEFT_OUT = "left_out"
    GONE_AT_SOURCE = "gone_at_source"
    SOURCE_RESTARTED = "source_restarted"
    OLDEST_PURGED = "oldest_purged"
    UNFINISHED_RUN = "unfinished_run"  # Never the likeliest: with run history it is no loss at all.


# What happened, worded for [one row|several], and how to keep it from happening again.
EXPLANATIONS = {
    Cause.BEHIND_WATERMARK: (
        "[It lies|They lie] behind the watermark{lag}: back-filled with [an old value|old values], or "
        "committed late. A run copies only rows above its watermark, so none will ever fetch [it|them].",
        "Have back-fills set {watermark} anew, and keep transactions short, or move the job to CDC.",
    ),
    Cause.SHARED_WATERMARK: (
        "[It shares|They share] the watermark's highest value and came after the run that copied that. "
        "A run copies only rows strictly above its watermark, so [it stays|they stay] behind the watermark.",
        "Use a watermark that changes with every write, such as a rowversion or a finer time.",
    ),
    Cause.NULL_WATERMARK: (
        "[Its|Their] watermark {watermark} is NULL, and an incremental run never copies such a row.",
        "Set {watermark} wherever it is NULL, and make it NOT NULL with a default.",
    ),
    Cause.FUTURE_WATERMARK: (
        "A row dated in the future was copied, so the job's watermark jumped there, "
        "and everything written since lies behind the watermark.",
        "Correct that row and reset the table in the job, or new rows will go on being lost. "
        "Back it up first: a reset can empty it.",
    ),
    Cause.CLOCK_CHANGE: (
        "[It dates|They date] from the hour that repeats when the clocks go back, "
        "so [it lies|they lie] behind the watermark.",
        "Keep {watermark} in UTC.",
    ),
    Cause.PRECISION: (
        "The watermark is kept with less precision than the source has, "
        "and [this row falls|these rows fall] in the same step as the last row of a run.",
        "Keep {watermark} at the source's precision.",
    ),
    Cause.BACK_DATED: (
        "[An update|Updates] set {watermark} back, behind the watermark, so no run will fetch [it|them].",
        "Have every update set {watermark} to the present.",
    ),
    Cause.OVERWRITTEN: (
        "The destination was overwritten: it holds only the last batch of an incremental copy.",
        "Change the job's update method from Overwrite to Merge first.",
    ),
    Cause.EMPTY_DESTINATION: (
        "The destination is empty, though the job has had its chance to copy [the row|the rows].",
        "Check that the job is enabled, writes to this table, and can see the source's rows.",
    ),
    Cause.SKIPPED: (
        "The job's runs report skipped rows, and a run moves on past the rows that it skips.",
        "Find out from the runs' logs why the destination refuses rows, and mend that first.",
    ),
    Cause.NEVER_COPIED: (
        "The job had its chance to copy [the row|them] and did not: "
        "it skips [that row|them], filters [it|them] out, or has stopped.",
        "Look for skipped rows in the job's runs, and compare its filter with `where` in the config.",
    ),
    Cause.VANISHED: (
        "An earlier check saw [it|them] at the destination, so something there has since deleted rows, "
        "emptied the table or put back an older version.",
        "Find out what else writes to the table.",
    ),
    Cause.LEFT_OUT: (
        "The source held [it|them] before a full load began, and that load succeeded without [it|them].",
        "Compare the run's rows read and written, and the job's filter with `where` in the config.",
    ),
    Cause.GONE_AT_SOURCE: (
        "[It was|They were] lost, and the source no longer shows [it|them]: deleted there, or outside the "
        "table's `where` or `window` now. No run can copy [it|them].",
        "Restore what was lost from a backup, or let it go with `copywatch accept`. "
        "A row that has only aged out of `window` can be back-filled once that is widened.",
    ),
    Cause.SOURCE_RESTARTED: (
        "The source's {watermark} has started again below the job's watermark, so no run fetches new rows.",
        "Reset the table in the job, or new rows will go on being lost. "
        "Back it up first: a reset can empty it.",
    ),
    Cause.OLDEST_PURGED: (
        "[It is|They are] older than every row at the destination: it purges old rows, "
        "or the job began at a cut-off date.",
        "If that is meant, add {window} to the table in the config. If not, `copywatch repair` prints how "
        "to copy the rest again.",
    ),
    Cause.OVERLAPPED: (
        "Two runs overlapped, and the slower one wrote [its older version of the row|older versions] last.",
        "Leave more time between runs than the slowest one takes.",
    ),
}

# A cause that leaves the same trace as the likeliest one, for the middle of a sentence.
ALTERNATIVES = {
    Cause.BEHIND_WATERMARK: "a back-fill or late commit",
    Cause.PRECISION: "the watermark's low precision",
    Cause.SKIPPED: "a run that skipped [the row|them]",
    Cause.OVERLAPPED: "a slow run that undid a later one",
    Cause.VANISHED: "a delete at the destination",
    Cause.UNFINISHED_RUN: "a run that is still writing or broke off",
}
