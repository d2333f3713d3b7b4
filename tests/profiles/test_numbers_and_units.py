from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelscope.errors import UsageError
from kernelscope.ncu.numbers import Notation, readings
from kernelscope.ncu.units import Unit, parse_unit

seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)

# Decimal mark and thousands separator.
LOCALES = [(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", "\xa0"), (",", "\u202f")]
values = st.builds(
    lambda digits, places: Decimal(digits).scaleb(-places), st.integers(0, 10**13), st.integers(0, 4)
)


def written(value, mark, separator):
    return f"{value:,f}".translate({ord(","): separator, ord("."): mark})


@seeded
@given(values, st.sampled_from(LOCALES))
def test_a_number_reads_back_under_its_own_mark(value, locale):
    assert readings(written(value, *locale))[locale[0]] == float(value)


@seeded
@given(st.lists(values, min_size=1, max_size=4), st.sampled_from(LOCALES))
def test_a_file_is_read_rightly_or_refused_as_ambiguous(numbers, locale):
    notation, texts = Notation(), [written(number, *locale) for number in numbers]
    found = [notation.read(text, 1) for text in texts]
    settled = any(len(reading) == 1 for reading in found)
    for number, text, reading in zip(numbers, texts, found, strict=True):
        if len(set(reading.values())) == 1:
            assert set(reading.values()) == {float(number)}
        elif settled:
            assert notation.settle(text, 1) == float(number)
        else:
            with pytest.raises(UsageError, match="ambiguous"):
                notation.settle(text, 1)


@seeded
@given(st.text("0123456789.,eE+- '", max_size=12) | st.text(max_size=6))
def test_any_text_gives_only_finite_readings(text):
    assert all(0 <= value < float("inf") for value in readings(text).values())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,234", {".": 1234, ",": 1.234}),
        ("1.234", {".": 1.234, ",": 1234}),
        ("0,123", {",": 0.123}),
        ("1234,567", {",": 1234.567}),
        ("1,23,456", {".": 123456}),
        ("2,1E+07", {",": 2.1e7}),
        ("1,2,3", {}),
        ("1.234,567.8", {}),
        ("1e999", {}),
        ("-5", {}),
    ],
)
def test_readings(text, expected):
    assert readings(text) == expected


@seeded
@given(
    st.sampled_from(list(enumerate(["", "K", "M", "G", "T"]))),
    st.sampled_from(["byte", "B"]),
    st.sampled_from(list(enumerate(["", "m", "u", "n"]))),
    st.sampled_from(["s", "second"]),
)
def test_prefixes_are_decimal_above_and_below_the_bar(large, byte, small, second):
    (up, above), (down, below) = large, small
    assert parse_unit(f"{above}{byte}") == Unit("byte", 1000**up)
    assert parse_unit(f"{below}{second}") == Unit("time", 1000 ** (3 - down))
    assert parse_unit(f"{above}{byte}/{below}{second}") == Unit("byte/s", 1000 ** (up + down))


@pytest.mark.parametrize("text", ["\u00b5s", "\u03bcs", "usec", "US"])
def test_spellings_of_a_microsecond(text):
    assert parse_unit(text) == Unit("time", 1000)


@pytest.mark.parametrize("text", ["KiB", "Gb/s", "min", "ns/inst", "/s"])
def test_other_units_are_not_guessed(text):
    assert parse_unit(text) is None
