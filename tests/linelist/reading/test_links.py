"""Sources, contacts, links with no direction, and counts of offspring."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from epinfer import InputError, read_linelist

FIRST = "a,2020-03-01,,,index"


def refusal(function, *arguments, **options):
    with pytest.raises(InputError) as error:
        function(*arguments, **options)
    return str(error.value)


@pytest.mark.parametrize("imported", [None, {"travel": "yes"}])
def test_a_repeated_index_changes_nothing(imported):
    table = pd.DataFrame({"id": list("abcd"), "onset": pd.date_range("2020-03-13", periods=4)})
    table = table.assign(source=[None, "a", "a", "unknown"], travel=["yes", "no", "no", "no"])
    cases = read_linelist(table.set_axis([0, 1, 0, 1]), complete=True, imported=imported)
    assert cases.sources == ((), (0,), (0,), ())
    assert cases.untraced.tolist() == [False, False, False, True]


@pytest.mark.parametrize("absent", ["error", "add"])
def test_web_addresses_never_become_cases(lists, absent):
    file = lists / "source_is_url.csv"
    text = refusal(read_linelist, file, complete=True, absent_sources=absent)
    assert "no value in that column is an id" in text
    assert 'columns={"source": "none"}' in text
    assert "absent_sources" not in text
    assert len(read_linelist(file, complete=True, columns={"source": "none"})) == 6


def test_a_web_address_among_ids_is_not_added(read):
    rows = (FIRST, "b,2020-03-05,,,a", "c,2020-03-06,,,www.example.org/1")
    assert "'www.example.org/1'" in refusal(read, *rows, absent_sources="add")


def test_contacts_that_match_another_column_say_so(lists):
    options = {"complete": True, "contacts": lists / "unmatched_contacts.csv"}
    text = refusal(read_linelist, lists / "unmatched.csv", **options)
    assert "no contact matches 'id'" in text
    assert 'all match \'case_name\'. Use columns={"id": "case_name"}' in text
    cases = read_linelist(lists / "unmatched.csv", columns={"id": "case_name"}, **options)
    assert cases.links.sum() == 24


def test_contacts_that_match_nothing_are_refused(read):
    contacts = pd.DataFrame({"from": ["x"], "to": ["y"]})
    assert "no contact matches 'id'" in refusal(read, FIRST, contacts=contacts)


def test_sources_that_match_another_column_say_so(read):
    rows = ("1,Ann,2020-03-01,", "2,Bo,2020-03-05,Ann")
    assert 'columns={"id": "name"}' in refusal(read, *rows, header="id,name,onset,source")


def test_no_other_person_is_offered_for_an_absent_one(read):
    rows = ("Case101,2020-03-01,,,", "b,2020-03-05,,,Case101", "c,2020-03-06,,,Case102")
    text = refusal(read, *rows)
    assert "'Case102' of case c is not in the list" in text
    assert "Case101" not in text + refusal(read, *rows[:2], imported={"id": "Case102"})


def test_words_in_the_source_column_need_no_editing(read):
    rows = ("a,2020-03-01,,,Travel", "b,2020-03-05,,,a", "c,2020-03-06,,,N/K", "d,2020-03-07,,,n.a")
    cases = read(*rows, imported={"source": "travel"})
    assert (cases.untraced.tolist(), cases.unmarked) == ([False, False, True, False], {"d"})


def test_where_says_which_links_it_cuts(lists):
    options = {"complete": True, "where": {"isolated": "no"}}
    text = refusal(read_linelist, lists / "where_cuts_links.csv", **options)
    assert "'B' of case D is left out by `where`" in text
    cases = read_linelist(lists / "where_cuts_links.csv", complete=True, where={"id": ["A", "C"]})
    assert "--where lowers R, as it leaves out people infected by: A and C." in cases.remarks()


def test_an_undated_case_still_has_no_offspring(lists):
    cases = read_linelist(lists / "asymptomatic_dropped.csv", complete=True)
    assert cases.links.tolist() == [2, 0, 0, 0, 0, 0]


def test_onsets_direct_a_column_of_related_cases(lists):
    assert read_linelist(lists / "undirected.csv", complete=True).sources == ((), (0,), (0,))


def test_links_that_onsets_cannot_direct_are_named(read):
    rows = ("a,2020-03-01,b;c;well", "b,2020-03-01,c", "c,2020-03-08,", "d,,a")
    cases = read(*rows, header="id,onset,related")
    assert cases.sources == ((), (), (0, 1), ())
    assert "do not decide are ignored, for: a, b and d." in repr(cases)
    assert "not in the list are ignored: well." in repr(cases)


def test_a_related_column_of_other_things_is_passed_over(read):
    cases = read("1,2020-03-01,0", "2,2020-03-05,1", header="id,onset,related")
    assert not cases.candidates.any()


def test_a_cycle_offers_to_let_the_onsets_decide(read):
    rows = ("a,2020-03-01,,,b", "b,2020-03-05,,,a")
    assert "undirected=True" in refusal(read, *rows)
    assert read(*rows, undirected=True).sources == ((), (0,))


@given(
    st.lists(st.tuples(st.integers(0, 99), st.booleans()), min_size=2, max_size=12), st.booleans()
)
def test_a_tree_is_recovered_from_contacts_written_either_way_or_both(steps, both):
    sources = [pick % case for case, (pick, _) in enumerate(steps, 1)]
    links = [(s, case)[:: -1 if steps[case - 1][1] else 1] for case, s in enumerate(sources, 1)]
    contacts = pd.DataFrame(links + [link[::-1] for link in links] * both, columns=["from", "to"])
    table = pd.DataFrame({"onset": pd.date_range("2020-03-13", periods=len(steps) + 1)})
    table["id"] = table.index
    cases = read_linelist(table, complete=True, contacts=contacts, undirected=not both)
    assert cases.sources == ((), *((source,) for source in sources))


def with_z(read, values, **options):
    rows = ("a,2020-03-01,index", "b,2020-03-05,a", "c,2020-03-06,a", "d,2020-03-11,b")
    return read(*map("{},{}".format, rows, values), header="id,onset,source,z", **options)


@pytest.mark.parametrize("z", [(2.2, -1, 0.5, 3), (310, 12, 55, 7), (0, 0, 1, 1), "wxyz"])
def test_a_column_z_of_something_else_leaves_the_links_to_count(read, z):
    assert np.isnan(with_z(read, z).offspring).all()


def test_z_counts_offspring_where_the_links_agree_or_on_request(read):
    assert with_z(read, (2, 1, 0, 0)).offspring.tolist() == [2, 1, 0, 0]
    assert 'columns={"offspring": "z"}' in refusal(with_z, read, (5, 3, 0, 1))
    assert with_z(read, (5, 3, 0, 1), columns={"offspring": "z"}).offspring.tolist() == [5, 3, 0, 1]


def test_epuyen_keeps_its_published_counts(shared):
    cases = read_linelist(shared / "data/epuyen/linelist.csv", complete=True)
    assert (cases.offspring.sum(), cases.offspring.max()) == (32, 10)
