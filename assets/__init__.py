"""The sample pictures of `mostyle demo` and the page. CREDITS.md says where each comes from."""

from mostyle.bundled import PHOTOS, STYLES

__all__ = ["PHOTOS", "STYLES"]
