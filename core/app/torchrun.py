"""This process's place among those that torchrun started. Without torchrun it is the first of one."""

import os


def process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def process_rank() -> int:
    return int(os.environ.get("RANK", 0)) if process_count() > 1 else 0


def rank_on_machine() -> int:
    return int(os.environ.get("LOCAL_RANK", 0))


def processes_on_machine() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1))
