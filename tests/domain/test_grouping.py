import json
import pickle
from dataclasses import asdict, replace
from itertools import permutations
from pathlib import Path

import msgspec
import pytest

from mammo_retina.domain.exam import ImageFile, patients_of, possible_patients
from mammo_retina.domain.grouping import exam_places, joins_exam, person_numbers
from mammo_retina.domain.identity import ImageIdentity, identify
from mammo_retina.domain.person import Person

ANN, BEA = ("Ash^Ann", "19400101"), ("Birch^Bea", "19700101")


def view(name="RCC", study="1.1", who=("", ""), **facts):
    facts = {"patient_id": "7", "study_date": "2020-01-01"} | facts
    return ImageIdentity(
        study_id=study, side=name[0], view=name[1:], person=Person.of(*who), **facts
    )


def files(*identities):
    return [ImageFile(Path(f"/{n}.dcm"), known) for n, known in enumerate(identities)]


@pytest.mark.parametrize("patient", ["7", "", "Anonymous"])
@pytest.mark.parametrize("study", ["1.1", "1.2"])
@pytest.mark.parametrize("other", [BEA, (ANN[0], BEA[1]), (BEA[0], ANN[1]), (BEA[0], "")])
def test_other_names_or_birth_dates_are_never_one_exam(patient, study, other):
    shared = {"patient_id": patient, "accession": "A"}
    two = [view(who=ANN, **shared), view("RMLO", study, other, **shared)]
    assert exam_places(two) == [[0], [1]]
    assert person_numbers(two) == [1, 2]


@pytest.mark.parametrize(
    "spelt",
    [
        ("ASH^ANN^^^", "1940.01.01"),
        ("Ann Ásh", ""),
        ("Ash^Ann=アッシュ^アン", "00000000"),
        ("Anonymized^Patient", ANN[1]),
        ("", ""),
    ],
)
def test_a_name_that_is_respelt_or_missing_is_the_same_woman(spelt):
    assert exam_places([view(who=ANN), view("RMLO", who=spelt)]) == [[0, 1]]


def test_a_nameless_view_of_either_woman_joins_neither_in_any_order():
    for people in permutations([ANN, ("", ""), BEA]):
        assert len(exam_places([view(who=who) for who in people])) == 3


def test_a_corrected_name_is_still_one_patient():
    assert len(set(patients_of(files(view(who=ANN), view(who=BEA))))) == 1


def test_nothing_stored_holds_a_name_or_birth_date():
    ann, bea, nobody = view(who=ANN), view(who=BEA), view()
    for store in (repr, pickle.dumps, msgspec.json.encode, lambda i: json.dumps(asdict(i))):
        assert store(ann) == store(bea) == store(nobody)
    assert not msgspec.json.decode(msgspec.json.encode(ann), type=ImageIdentity).person


def test_stored_numbers_keep_two_women_apart():
    two = [replace(view(who=ANN), person_number=1), replace(view(who=BEA), person_number=2)]
    assert exam_places(pickle.loads(pickle.dumps(two))) == [[0], [1]]


def test_an_identity_of_the_last_release_unpickles_and_keeps_its_repr():
    old = b"cmammo_retina.domain.identity\nImageIdentity\n)\x81(V7\nV\nV\nV\nVL\nVCC\n)V\nV\nlb."
    assert pickle.loads(old) == ImageIdentity("7", side="L", view="CC")
    assert repr(pickle.loads(old)).endswith("modifiers=(), source='', name_stem='')")


def test_a_receiver_compares_sealed_details():
    def sealed(known, key=b"secret"):
        return replace(known, person=Person.from_sealed(known.person.sealed(key)))

    exam = [sealed(view(who=ANN))]
    assert joins_exam(sealed(view("RMLO", "1.2", (ANN[0], ""))), exam)
    assert not joins_exam(sealed(view("RMLO", who=BEA)), exam)
    assert set(Person.of(*ANN).sealed(b"a")).isdisjoint(Person.of(*ANN).sealed(b"b"))


@pytest.mark.parametrize(
    ("second", "exams"),
    [
        (view("RMLO", "1.2", accession="A"), 1),
        (view("RMLO", "1.2"), 1),
        (view("RCC", "1.2", modifiers=("spot",)), 1),
        (view("RCC", "1.1"), 1),
        (view("RCC", "1.2", accession="A"), 2),
        (view("RMLO", "1.2", accession="B"), 2),
        (view("RMLO", "1.2", study_date="2021-01-01"), 2),
        (view("RMLO", "1.2", study_date=""), 2),
        (view("RMLO", "1.2", patient_id="8"), 2),
    ],
)
def test_views_of_one_patient_and_date_are_one_exam(second, exams):
    assert len(exam_places([view(accession="A"), second])) == exams


def test_two_women_with_one_id_and_a_uid_for_each_view_have_an_exam_each():
    views = [view(v, f"{v}{who}", who) for who in (ANN, BEA) for v in ("RCC", "RMLO")]
    assert exam_places(views) == [[0, 1], [2, 3]]


def test_without_an_id_it_takes_an_accession_to_join_studies():
    for accession, count in (("A", 1), ("", 2)):
        two = [view(v, v, patient_id="ANON", accession=accession) for v in ("RCC", "RMLO")]
        assert len(exam_places(two)) == len(set(patients_of(files(*two)))) == count


@pytest.mark.parametrize(
    "text", ["Anonymous", "ANON", "anonymized_id", "De-identified", "NO ID", "N/A", "XXXX", "***"]
)
def test_a_placeholder_is_no_id(text):
    assert ImageIdentity(text, accession=text) == ImageIdentity()


@pytest.mark.parametrize("text", ["Anon7", "0", "X", "Anna", "患者"])
def test_a_pseudonym_is_an_id(text):
    assert ImageIdentity(text).patient_id == text


@pytest.mark.parametrize("written", ["41270", "41270.0", "41,270", "4.1E+04"])
def test_a_respelt_id_is_the_headers(written):
    known = identify(Path("a.dcm"), ImageIdentity(written), ImageIdentity("0041270"))
    assert known.patient_id == "0041270"


def test_doubt_joins_spellings_of_an_id_and_women_of_one_study():
    images = files(
        ImageIdentity("007"),
        ImageIdentity("7"),
        *(ImageIdentity(study_id="1.1", person_number=n) for n in (1, 2)),
    )
    assert len(set(patients_of(images))) == 4
    assert possible_patients(images) == ["007", "007", "1.1", "1.1"]


def test_spellings_of_a_source_are_one_source():
    images = files(*(ImageIdentity("7", source=s) for s in ("St. Mary", "ST MARY", "Mayo")))
    assert patients_of(images) == ["7 (ST MARY)", "7 (ST MARY)", "7 (Mayo)"]
