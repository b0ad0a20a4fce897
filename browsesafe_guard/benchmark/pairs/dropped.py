"""Why a page gave no pair."""


class Dropped(Exception):
    """The message is a reason to count pages by, so it holds nothing of any one page."""
