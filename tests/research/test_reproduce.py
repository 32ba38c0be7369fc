import json
import re
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

import manyhead
from manyhead.cli.commands.reproduce import STUDIES
from manyhead.progress import silent
from manyhead.research import commit, ebner, experiment
from manyhead.research.ahmad import published, transfer
from manyhead.research.ahmad import source as ahmad
from manyhead.research.ahmad.harness import Harness
from manyhead.research.ahmad.systems import model_of
from manyhead.research.experiment import Study
from manyhead.research.senteval import protocols
from manyhead.training import pipeline
from manyhead.training.job import job_of
from tests.neural.parts import write_transformer
from tests.research.layouts import write_cove, write_elmo, write_probes, write_senteval
from tests.samples import EXAMPLES, real, themed

NLI = "entailment", "neutral", "contradiction"
LABELS = {
    **dict.fromkeys(("snli", "multinli", "absa_l", "absa_r", "target", "fnc1"), NLI),
    **{"quora": ("same", "other"), "topic2": ("negative", "positive")},
    **{"stance": ("FAVOR", "AGAINST", "NONE"), "topic5": (-2, -1, 0, 1, 2)},
}
TINY = "-q", "--set=hidden=2", "--set=head_hidden=2", "--set=epochs=1"


@pytest.fixture
def reproduce(run, write, tmp_path):
    for name, labels in LABELS.items():
        splits = ("dev_matched", "dev_mismatched") if name == "multinli" else ("dev", "test")
        for seed, split in enumerate(("train", *splits)):
            texts, topics = themed(20, seed)
            rows = (f"{topics[n]}\t{texts[n]}\t{labels[n % len(labels)]}\n" for n in range(20))
            write(f"data/sets/{name}/{split}.tsv", "text_a\ttext_b\tlabel\n" + "".join(rows))
    places = "--data", tmp_path / "data", "-o", tmp_path / "out"
    return lambda paper, *more, **options: run("reproduce", paper, *places, *TINY, *more, **options)


@pytest.fixture
def glove(write):
    return "--vectors", write("glove.txt", "dog 1 2\ncat 2 1\nthe 0 1\n")


@pytest.fixture
def trained(monkeypatch):
    jobs, run = [], pipeline.fit_and_calibrate
    monkeypatch.setattr(
        pipeline, "fit_and_calibrate", lambda job, *rest: jobs.append(job) or run(job, *rest)
    )
    return jobs


def test_every_row_of_ahmad_runs_once_and_keeps_its_model(reproduce, glove, trained, tmp_path):
    glove = *glove, "--scale=gpu"
    rows = json.loads(reproduce("ahmad-source", *glove, "--json").out)["rows"]
    assert list(rows) == list(ahmad.ROWS)
    assert all(row["paper"].keys() <= row["ours"].keys() for row in rows.values())
    assert rows["all-private"]["paper"]["snli_test"] == 0.852
    assert "  paper" in reproduce("ahmad-source", *glove).out
    assert len(trained) == len(rows)
    for name, sizes in ("allnli", [40]), ("quora+snli-half", [10, 10]):
        model = manyhead.load(tmp_path / "out" / "models" / f"{name}-seed0")
        assert [task["rows"] for task in model.summary().values()] == sizes

    assert "±" in reproduce("ahmad-source", *glove, "--rows=snli", "--seeds=2").out
    assert len(trained) == len(rows) + 1
    reproduce("ahmad-source", *glove, "--rows=snli", "--set=hidden=3")
    assert len(trained) == len(rows) + 2


@pytest.mark.slow
def test_every_row_of_ebner_runs_and_beta_is_chosen_on_dev(reproduce, glove, trained, tmp_path):
    chosen = *glove, "--tasks=topic5,topic2", "--seeds=1"
    rows = json.loads(reproduce("ebner", *chosen, "--json").out)["rows"]
    assert list(rows) == list(ebner.ROWS)
    for task, best in ("topic5", min), ("topic2", max):
        paths = (tmp_path / "out" / "results").glob(f"gmtl-dan-{task}-beta*")
        scores = [json.loads(path.read_text())["dev"] for path in paths]
        assert (len(scores), rows["gmtl-dan"][task]["runs"][0]["dev"]) == (3, best(scores))
    assert [d.name for d in trained[-1].datasets] == [
        "topic5",
        "fnc1",
        "multinli",
        "absa_l",
        "target",
    ]
    runs = len(trained)
    printed = reproduce("ebner", *chosen).out
    assert all(text in printed for text in ("topic2 pooled", "Table 4", "423,918"))
    assert len(trained) == runs


def test_ebners_claims_need_seeds_and_short_epochs_get_more_patience(reproduce, trained):
    chosen = "--rows=stl-dan,mtl-dan", "--tasks=absa_l", "--json"
    assert json.loads(reproduce("ebner", *chosen, "--seeds=1").out)["claims"] == []
    found = json.loads(reproduce("ebner", *chosen, "--seeds=2").out)
    means = {
        name: np.mean([run["test"] for run in row["absa_l"]["runs"]])
        for name, row in found["rows"].items()
    }
    (claim,) = found["claims"]
    assert claim["gain"] == pytest.approx(means["mtl-dan"] - means["stl-dan"])
    assert {job.settings.patience for job in trained} == {200}  # An epoch is one step here.


def test_dans_get_more_seeds_than_birnns_which_rows_share_and_tasks_do_not(tmp_path):
    class Seeds(ebner.Tasks):
        def run(self, name, task, seed, beta=None):
            return seed

    study = Study(tmp_path, tmp_path)
    dan, rnn = (
        [ebner._runs(study, Seeds(study), row, task) for task in ebner.EBNER]
        for row in ("mtl-dan", "mtl-rnn")
    )
    assert [*map(len, dan)] == [30 if task == "topic5" else 10 for task in ebner.EBNER]
    assert len(set().union(*dan)) == 90
    assert rnn == [seeds[:3] for seeds in dan]


def test_the_other_tasks_dev_rows_do_not_change_ebners_scores(reproduce, tmp_path):
    tasks = ebner.Tasks(Study(tmp_path / "data", tmp_path))
    settings, models = {"encoder": "dan", "preset": "paper", "main": "absa_l", "epochs": 3}, []
    for most in 3, None:
        datasets = [tasks.dataset("absa_l", False), tasks.dataset("topic5", False, "dev", most)]
        models.append(pipeline.fit_and_calibrate(job_of(datasets, settings), silent).model)
    texts = tasks.rows("absa_l", "test").inputs
    assert np.array_equal(*(model.predict_proba(texts, "absa_l") for model in models))


def test_ahmads_claims_stand_beside_controls_and_go_into_a_page(reproduce, glove, trained, write):
    page = write("page.md", "Ours\n<!-- ahmad-claims -->\nold\n<!-- /ahmad-claims -->\nstays\n")
    write_senteval(page.parent / "data")
    arguments = "ahmad-claims", *glove, "--tasks=CR,MRPC", "--markdown", page
    found = json.loads(reproduce(*arguments, "--json").out)
    rows, claims = found["rows"], found["claims"]
    assert {"vectors", "untrained-x4", "all-adversarial#shared"} <= rows.keys()
    assert len(claims) == 16
    for claim in claims:
        better, worse = rows[claim["better"]], rows[claim["worse"]]
        tasks = [t for t in worse if t in better and t.isupper() == (claim["on"] == "SentEval")]
        assert claim["gain"] == pytest.approx(np.mean([better[t][0] - worse[t][0] for t in tasks]))
    text = page.read_text()
    assert text.startswith("Ours\n<!-- ahmad-claims -->\n**A BiLSTM")
    assert text.endswith("--set epochs=1`.*\n<!-- /ahmad-claims -->\nstays\n")
    assert f"*Measured at {commit.current()}, on " in text
    assert "with `--vectors glove.txt --set hidden=2 " in text
    assert "| *paper* | *86.3* | *77.2* |" in text
    reproduce(*arguments)
    assert page.read_text() == text
    more = reproduce("ahmad-claims", *glove, "--rows=snli", "--tasks=CR,TREC", "--json")
    snli = json.loads(more.out)["rows"]["snli"]
    assert (snli["CR"], [*snli]) == (rows["snli"]["CR"], ["CR", "TREC", "snli"])

    source = json.loads(reproduce("ahmad-source", *glove, "--json").out)["rows"]
    assert [*source] == [*ahmad.LAPTOP_ROWS]
    assert all(source[row]["ours"]["snli_test"] == rows[row]["snli"] for row in source)
    assert len(trained) == 6


def test_kept_scores_belong_to_the_kept_model(reproduce, glove, trained, tmp_path, monkeypatch):
    write_senteval(tmp_path / "data")
    arguments = "ahmad-claims", *glove, "--rows=snli", "--tasks=CR"
    measured, predictions = [], protocols.predictions
    monkeypatch.setattr(
        protocols, "predictions", lambda *given: measured.append(1) or predictions(*given)
    )
    reproduce(*arguments)
    with monkeypatch.context() as patch:
        patch.setattr(experiment, "_costs", lambda *_: sys.exit(130))
        reproduce(*arguments, "--set=hidden=3", status=130)
    reproduce(*arguments)
    assert (len(trained), len(measured)) == (3, 1)  # It is the first model again.

    glove[1].write_text("dog 1 5\ncat 3 1\nthe 0 1\n")
    shutil.rmtree(tmp_path / "out" / "models")
    reproduce(*arguments)
    assert (len(trained), len(measured)) == (4, 2)


def test_the_claims_and_the_transfer_tables_share_their_results(
    reproduce, glove, trained, tmp_path
):
    write_senteval(tmp_path / "data")
    arguments = *glove, "--rows=vectors,snli", "--tasks=CR", "--json"
    claims = json.loads(reproduce("ahmad-claims", *arguments).out)["rows"]
    kept = {path: path.stat().st_mtime_ns for path in (tmp_path / "out" / "results").iterdir()}
    tables = json.loads(reproduce("ahmad-transfer", *arguments).out)["rows"]
    assert all([tables[row]["CR"]["accuracy"]] == claims[row]["CR"] for row in claims)
    assert {p: p.stat().st_mtime_ns for p in (tmp_path / "out" / "results").iterdir()} == kept


def test_a_page_names_the_commit_of_each_kept_run(reproduce, tmp_path):
    page, arguments = tmp_path / "page.md", ("ebner", "--rows=stl-dan", "--tasks=absa_l")
    reproduce(*arguments, "--seeds=1")
    (path,) = (tmp_path / "out" / "results").iterdir()
    path.write_text(path.read_text().replace(commit.current(), "commit 0000000"))
    reproduce(*arguments, "--seeds=2", "--markdown", page)
    assert f"*Measured at commit 0000000 and {commit.current()}, on " in page.read_text()


def test_a_copy_in_anothers_repository_gives_its_version(monkeypatch):
    monkeypatch.setattr(
        commit, "files", lambda _: EXAMPLES.parent / "tests" / "releases" / "format1"
    )
    assert commit.current() == f"version {manyhead.__version__}"


def test_two_commands_on_one_folder_do_a_run_once(tmp_path):
    both, calls = threading.Barrier(2), []

    def work():
        calls.append(1)
        with suppress(threading.BrokenBarrierError):
            both.wait(0.3)
        return {"score": len(calls)}

    with ThreadPoolExecutor(2) as pool:
        studies = [Study(tmp_path, tmp_path) for _ in range(2)]
        assert [*pool.map(lambda study: study.once("a", {}, work)["score"], studies)] == [1, 1]


def test_every_table_of_scores_stands_between_marks_with_its_commit():
    page = (EXAMPLES.parent / "results" / "papers.md").read_text("utf-8")
    sections = dict(re.findall(marked := r"(?s)<!-- (\S+) -->(.*)<!-- /\1 -->", page))
    assert {*STUDIES} <= sections.keys()
    assert all(re.search(r"\*Measured .*at commits? .*\*\n$", text) for text in sections.values())
    assert not re.search(r"\| [-+]?\d+\.\d", re.sub(marked, "", page))


def test_the_comparison_on_a_pretrained_encoder(reproduce, glove, trained, tmp_path):
    write_senteval(tmp_path / "data")
    (bert := tmp_path / "bert").mkdir()
    write_transformer(bert)
    printed = reproduce("ahmad-pretrained", *glove, "--transformer", bert, "--tasks=TREC").out
    assert all(row in printed for row in ("untuned+vectors", "tuned-snli", "tuned-all+vectors"))
    assert [len(job.datasets) for job in trained] == [1, 3]


def test_the_ablation_changes_one_thing_and_reads_no_test_rows(reproduce, glove, trained, write):
    for name in "banking77", "tweet_emotion", "tweet_irony", "tweet_offensive":
        rows = (f"{text},{theme}\n" for text, theme in zip(*themed(30), strict=True))
        data = write(f"data/{name}/train.csv", "text,label\n" + "".join(rows)).parents[1]
    (data / "sets" / "snli" / "test.tsv").unlink()
    found = json.loads(reproduce("ahmad-ablation", *glove, "--rows=base,no-decay", "--json").out)
    assert {*found["rows"]["no-decay"]} == {"snli", "transfer"}
    base, other = (job.settings.model_dump(exclude={"checkpoints"}) for job in trained)
    assert [key for key in base if base[key] != other[key]] == ["decay"]
    assert " hidden=2, " in " ".join(reproduce("ahmad-ablation", *glove, "--rows=base").out.split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ebnr"], "Did you mean 'ebner'"),
        (["ebner", "--rows=stl-dam"], "Did you mean 'stl-dan'"),
        (["ebner", "--rows=mtl-dan-glove"], "--vectors"),
        (["ebner", "--scale=huge"], "Unknown scale"),
        (["ahmad-claims", "--set=vectors=wordllama"], "Use --vectors"),
        (["ahmad-pretrained", "--set=seed=1"], "Use --seeds"),
        (["ahmad-source", "--tasks=snli"], "--rows"),
        (["ahmad-source", "--data=nowhere"], "has no folder 'snli'"),
    ],
)
def test_mistakes_get_one_message(reproduce, arguments, message):
    assert message in reproduce(*arguments, status=2).err


def test_constant_answers_score_as_published(tmp_path):
    tasks = ebner.Tasks(Study(real(""), tmp_path))
    wanted = {"absa_l": 0.600, "absa_r": 0.711, "stance": 0.297, "topic2": 0.520, "topic5": 1.025}
    assert np.allclose(
        [tasks.constant(t)["test"] for t in wanted], list(wanted.values()), atol=5e-4
    )


def test_each_transfer_row_has_a_model_and_a_figure_for_each_task():
    for table in transfer._tables([]):
        assert all(len(text.split()) == len(table.tasks) for text in table.paper.values())
        assert {*map(model_of, table.rows)} <= {"", "untrained", *ahmad.ROWS, *ahmad.OTHERS}


def test_cove_and_elmo_take_the_place_of_their_stand_in():
    without, given = (transfer._tables(also)[0].rows for also in ([], ["elmo", "cove"]))
    assert without["words"] == ["cove", "elmo"]
    assert without["words+all-private#shared"] == ["cove+elmo+all-private#shared"]
    assert all(given[row] == [row] for row in published.TABLE_5)
    assert not any("words" in row for row in given)


def test_the_papers_tables_agree_where_they_repeat_a_row():
    """A slip in copying would show. STS14 is left out, where the tables differ."""

    def figures(table, row):
        return [float(figure) for cell in table[row].split()[:9] for figure in cell.split("/")]

    repeated = published.TABLE_11.keys() & published.TABLE_12.keys()
    repeated -= {
        "snli+multinli-adversarial",
        "quora+allnli-adversarial",
    }  # These differ throughout.
    assert len(repeated) == 6
    for row in repeated:
        alone = figures(published.TABLE_12, row)
        assert figures(published.TABLE_11, row) == pytest.approx(alone, abs=0.11)
    for row in "all-private", "all-adversarial":
        assert figures(published.TABLE_5, row) == figures(published.TABLE_11, row)


@pytest.mark.slow
def test_the_transfer_tables_and_figures_and_what_is_done_is_skipped(
    reproduce, glove, trained, tmp_path, monkeypatch
):
    write_probes(write_senteval(tmp_path / "data"))
    (bert := tmp_path / "bert").mkdir()
    write_transformer(bert)
    rows = "snli,quora+snli-half,all-private,all-private#quora,all-biattention,words,dan,fast"
    arguments = "ahmad-transfer", *glove, "--transformer", bert, f"--also=glove={glove[1]}"
    arguments += "--rows", f"{rows},words+all-private#shared", "--tasks=CR,SICKEntailment,STS14,wsd"
    found = json.loads(reproduce(*arguments, "--json").out)
    assert len(trained) == 6
    assert list(found["rows"]["all-private#quora"]) == ["CR", "SICKEntailment", "STS14", "wsd"]
    assert sum(found["figure2"]["all-private"]["CR"].values()) == pytest.approx(1)
    assert list(found["figure3"]["SICKEntailment"]["words"]) == ["1", "7", "30"]
    for name in ("figure2.png", "figure3.png"):
        assert (tmp_path / "out" / name).read_bytes().startswith(b"\x89PNG")

    measured, measure = [], Harness._measure
    monkeypatch.setattr(Harness, "_measure", lambda *a: measured.append(a[3]) or measure(*a))
    printed = reproduce(*arguments).out
    assert all(f"Table {number}:" in printed for number in (5, 6, 7, 9, 11, 12))
    assert "paper's elmo" in printed
    assert (len(trained), measured) == (6, [])
    glove[1].write_text("dog 2 2\ncat 2 1\nthe 0 1\n")
    reproduce(*arguments)
    assert measured == ["CR", "SICKEntailment", "STS14", "wsd"]
    measured.clear()
    again = reproduce(
        "ahmad-transfer", *glove, "--rows=snli", "--tasks=CR", "--seeds=2", "--set=hidden=3"
    )
    assert "±" in again.out
    assert measured == ["CR", "CR"]


@pytest.mark.slow
def test_table_5_with_cove_and_elmo_goes_into_a_page(reproduce, glove, trained, tmp_path):
    write_senteval(tmp_path / "data")
    elmo, (cove, _) = write_elmo(tmp_path / "elmo")[0], write_cove(tmp_path / "cove")
    given = f"--also=elmo=elmo:{elmo}", "--also=cove=cove:{},{}".format(*cove)
    page = tmp_path / "pages" / "page.md"
    reproduce("ahmad-transfer", *glove, *given, "--tasks=SST2,STS14", "--markdown", page)
    assert len(trained) == len(ahmad.LAPTOP_ROWS)
    text = page.read_text()
    for row in "all-biattention", "cove", "elmo", "cove+elmo+all-adversarial#shared":
        paper = published.TABLE_5[row].split()[4]
        assert re.search(rf"\| {re.escape(row)} \| [\d.]+ \|\n\| \*paper\* \| \*{paper}\*", text)
    assert "--also elmo=elmo:elmo_weights.hdf5 --also cove=cove:cove.pth,glove.txt " in text
    images = re.findall(r"!\[.*\]\((.*)\)", text)
    assert [(page.parent / name).read_bytes()[:4] for name in images] == [b"\x89PNG"] * 2
