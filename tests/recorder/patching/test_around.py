from tracemask.recorder import record
from tracemask.recorder.patching import patch_attribute


def test_a_keyword_that_a_later_version_adds_reaches_the_library(project):
    class Library:
        def call(self, *, known, added=None):
            return known, added

    def around(scope, original, instance, *, known):
        return original(known=known + 1)

    patch_attribute(Library, "call", around)
    with record():
        assert Library().call(known=1, added="new") == (2, "new")
