from hypothesis import given
from hypothesis import strategies as st

from manyhead.arrays import StringArray

strings = st.lists(st.text() | st.text("a\0é"), max_size=6)


@given(strings, strings, st.slices(12))
def test_a_string_array_is_joined_and_sliced_as_a_list_is(first, second, part):
    array = StringArray.joined([StringArray.of(first), StringArray.of(second)])
    expected = (first + second)[part]
    assert list(array[part]) == expected
    assert [array[part][-i - 1] for i in range(len(expected))] == expected[::-1]
