from avforge.core.loops import completed


def test_a_result_is_never_turned_into_text():
    shown = []

    class Large:
        def __repr__(self):
            shown.append(self)
            return "large"

    async def work():
        return Large()

    assert (type(completed(work())), shown) == (Large, [])
