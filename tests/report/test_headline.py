"""The first three sentences give the answer that the study's design asks for."""

import html
import pickle

import numpy as np
import pytest
import xarray as xr
from scipy.special import expit

import plateaux as plx
from plateaux import analyze, cli

STEP = xr.DataArray(steps := np.arange(1, 201) * 100, {"time": steps})


def noise(seeds, rng=0, **levels):
    labels = {**levels, "seed": range(seeds)}
    shape = [len(values) for values in labels.values()]
    return xr.DataArray(np.random.default_rng(rng).lognormal(7, 0.2, shape), labels)


def trials(count=48):
    rng = np.random.default_rng(0)
    settings = {
        "lr": 10 ** rng.uniform(-4, -2, count),
        "share": rng.uniform(0.3, 0.7, count),
        "opt": rng.choice(["adam", "lion"], count),
    }
    time = noise(1, condition=[f"trial {i}" for i in range(count)])
    return time.assign_coords({name: ("condition", one) for name, one in settings.items()})


def headline(data, **options):
    found = analyze(data, **options).headline
    assert 0 < len(found) <= 3 and not any(". " in one.text for one in found)
    return found


def test_a_finding_holds_the_numbers_of_compare():
    time = noise(4, opt=["adam", "muon"], task=list("xyz")) / xr.DataArray([1, 3], dims="opt")
    first = headline(time)[0]
    cell = plx.compare(time, "opt", across="task").sel(opt="muon")
    assert (first.subject, first.verdict, first.quantity) == ({"opt": "muon"}, "faster", "speedup")
    assert (first.estimate, first.interval) == (cell["speedup"], tuple(cell["speedup_ci"].values))


def test_of_many_settings_the_largest_leads_with_its_exponent():
    time = noise(1, a=[1, 2, 4], lr=[0.1, 0.3, 1], act=list("pqr"), width=[8, 16, 32])
    first, others, _ = headline(time / time["lr"] * time["width"] ** 0.3)
    assert first.text.startswith("Of the 4 settings, lr matters most")
    assert first.interval[0] < -1 < first.interval[1] < -0.9
    assert "effect of width (exponent 0." in others.text and "no clear effect of a" in others.text


def test_many_settings_that_do_nothing_rarely_give_a_claim():
    studies = (noise(2, rng, **{name: ["x", "y"] for name in "abcd"}) for rng in range(25))
    assert sum(headline(time)[0].verdict != "open" for time in studies) <= 2


def test_an_optimum_on_a_grid_gets_no_exponent():
    time = noise(5, lr=[1, 2, 4, 8, 16]) * xr.DataArray([8, 2, 1, 2, 8], dims="lr")
    overview = analyze(time)
    assert overview.headline[0].text.startswith("The fastest of the 5 values of lr is 4,")
    assert "No power of lr fits" in repr(overview) and "with the exponent" not in repr(overview)


def test_a_search_gets_its_exponent_its_optimum_and_its_factor():
    time = trials()
    time = time * time["share"] ** -4.5 * np.exp(0.3 * np.log(time["lr"] / 1e-3) ** 2)
    found = {
        one.topic: one for one in analyze(time * xr.where(time["opt"] == "lion", 2, 1)).findings
    }
    assert found["share"].interval[0] < -4.5 < found["share"].interval[1]
    assert 8e-4 < found["lr"].result["term_optimum"] < 1.25e-3
    assert "× slower" in found["opt"].text or "× faster" in found["opt"].text
    assert abs(found["opt"].estimate) == pytest.approx(np.log(2), abs=0.15)


def test_a_searched_setting_that_decides_whether_runs_learn_leads():
    time = trials()
    first = headline(plx.event_times(time.where(time["lr"] < 1e-3, np.inf), last_time=1e5))[0]
    assert (first.topic, first.verdict) == ("lr", "less_often")


@pytest.mark.parametrize("end, verdict", [(1, "less_often"), (-1, "more_often")])
def test_a_few_failures_at_one_end_of_a_searched_setting_are_laid_at_its_door(end, verdict):
    time = trials()
    fails = end * time["lr"] >= np.sort(end * time["lr"])[-5]
    time = (time * time["share"] ** -4.5).where(~fails, np.inf)
    overview = analyze(plx.event_times(time, last_time=1e8))
    first, others, _ = overview.headline
    assert first.topic == "share" and "also an effect of lr (" in others.text
    (found,) = [one for one in overview.findings if one.topic == "lr" and one.verdict == verdict]
    assert abs(found.estimate) == 1 and found.p_value < 0.001


@pytest.mark.parametrize("first", ["linear", "baseline"])
def test_an_arm_that_stalls_does_not_keep_the_others_from_being_ranked(first):
    time = noise(5, arch=[first, "mlp", "wide"]) * xr.DataArray([1, 9, 3], dims="arch")
    loss = xr.where(time > STEP, 2.3, xr.where(time["arch"] == first, 1.5, 0.05)).rename("loss")
    found = headline(loss)
    assert {"faster", "not_comparable"} <= {one.verdict for one in found}
    assert found[0].subject["arch"] in ("wide", ["wide"])
    assert analyze(loss).comparisons[0].baseline == {"linear": "mlp"}.get(first, first)


def test_a_first_level_that_never_learns_does_not_hide_the_factor_between_the_others():
    time = noise(8, decay=[0, 1, 3]) * xr.DataArray([np.inf, 2, 1], dims="decay")
    faster, never, _ = headline(plx.event_times(time, last_time=1e4))
    direct = plx.compare(time.sel(decay=[1, 3]), "decay")["speedup"].sel(decay=3)
    assert faster.subject == {"decay": 3} and faster.estimate == pytest.approx(float(direct))
    assert (never.subject, never.verdict) == ({"decay": 0}, "less_often")


def test_a_factor_between_different_stages_comes_with_the_times_at_one_level():
    time = noise(5, decay=["high", "low"])
    last = time * xr.DataArray([1, 10], dims="decay")
    score = 0.7 * expit((STEP - time) / 30) + 0.3 * expit((STEP - last) / 30)
    factor, stage, _ = headline(score.rename("reward"))
    assert factor.verdict == "slower" and "decay = low are timed at a later stage" in stage.text
    assert stage.estimate == pytest.approx(float(time.sel(decay="low").median()), abs=150)


def test_a_plateau_at_another_height_is_no_later_stage():
    time = 3 * noise(5, words=[10, 1000]) * xr.DataArray([1, 2], dims="words")
    loss = xr.where(time > STEP, np.log(time["words"]), 0.1).where(STEP > 100, 9).rename("loss")
    assert "later stage" not in str(analyze(loss))


@pytest.mark.parametrize("slow", [3, 1.8])
def test_effects_that_turn_with_another_setting_are_not_averaged_away(slow):
    pace = xr.DataArray([[1, 1], [1 / 3, slow]], dims=["opt", "task"])
    time = noise(8, opt=["adam", "sgd"], task=["x", "y"]) * pace
    (turn,) = [one for one in headline(time) if one.verdict == "depends"]
    assert "× faster with task = x, but" in turn.text and "× slower with task = y" in turn.text
    assert turn.p_value < 0.001 and turn.interval[0] < turn.estimate < turn.interval[1]


def test_tokens_are_a_clock_that_may_reverse_the_order_and_no_measure():
    time = noise(4, batch=[1, 16]) * xr.DataArray([8, 2], dims="batch")
    runs = xr.Dataset({"loss": xr.where(time > STEP, 2.3, 0.1)})
    runs["tokens_seen"] = (STEP * runs["batch"]).broadcast_like(runs["loss"])
    overview = analyze(runs)
    steps, tokens, _ = overview.headline
    assert (steps.verdict, tokens.subject) == ("faster", {"batch": 1}) and not overview.precursors
    assert tokens.estimate == pytest.approx(float(time.sel(batch=1).median()), abs=100)
    assert "slower, in tokens, than" in headline(runs, clock="tokens_seen")[0].text


@pytest.mark.parametrize("searched", [False, True])
def test_a_setting_that_is_early_for_doing_less_gets_no_exponent(searched):
    time = trials() if searched else noise(5, share=[0.3, 0.45, 0.7])
    end = xr.where(time["share"] > 0.5, 1.5, 0.05)
    loss = xr.where(time * time["share"] ** -2 > STEP, 2.3, end).rename("loss")
    found = {one.verdict: one.text for one in headline(loss)}
    assert "1.5 against 0.05" in found["not_comparable"] and "exponent" not in str(found)


def grokking(time):
    curves = {
        "train_acc": expit((STEP - 500) / 30) + 0 * time,
        "test_acc": expit((STEP - time) / 50),
    }
    chance = np.random.default_rng(1).normal(size=curves["test_acc"].shape)
    return xr.Dataset(curves | {"norm": STEP / time, "sharpness": 0 * curves["test_acc"] + chance})


def test_a_log_is_judged_by_its_test_curve_with_the_delay_and_the_precursors():
    time = 5 * noise(12)
    overview = analyze(grokking(time))
    delay = overview.headline[2]
    assert delay.text.startswith("The median delay from train_acc to test_acc")
    assert delay.estimate == pytest.approx(float(time.median()) - 500, abs=150)
    assert [one.subject for one in overview.findings if one.topic == "Precursors"] == [
        {"measure": "norm"}
    ]


def test_an_earlier_stage_of_the_training_curve_makes_no_delay():
    start_up = xr.where(STEP < 1000, 9.0, 1.0) + 0 * noise(3)
    test_loss = xr.where(8 * noise(3) > STEP, start_up, 0.01)
    assert "delay" not in repr(analyze(xr.Dataset({"loss": start_up, "test_loss": test_loss})))


def test_runs_that_only_fit_the_training_set_are_told_apart():
    text = " ".join(map(str, headline(grokking(1e3 * noise(3)))))
    assert (
        "None of the 3 runs learned" in text and "train_acc improved, and test_acc did not" in text
    )


def test_a_collapse_is_never_crowded_out():
    time = noise(5, opt=list("abc"), lr=[1, 2]) * xr.DataArray([9, 3, 1], dims="opt")
    loss = xr.where(time * time["lr"] ** -1.0 > STEP, 2.3, 0.05).where(STEP < 19_000, np.inf)
    assert "30 later collapsed" in headline(loss.rename("loss"))[-1].text


def test_several_thresholds_are_the_same_runs_again_and_no_setting():
    runs = grokking(noise(4, opt=["a", "b"]) * xr.DataArray([9, 3], dims="opt"))
    overview = analyze(runs, threshold=[0.5, 0.9])
    assert not overview.effects and [one.by for one in overview.comparisons] == ["opt"]
    assert "Of the 8 runs, those that learned are 8 at threshold = 0.5" in repr(overview)


@pytest.mark.parametrize("name", ["scale", "start", "form", "curve", "width"])
def test_a_setting_may_have_the_name_of_a_result(tmp_path, name):
    time = noise(3, **{name: [1, 2, 4], "opt": ["a", "b"]})
    page = plx.report(grokking(12 * time / time[name]), tmp_path / "page.md")
    assert f"{name}" in page.read_text(encoding="utf-8").splitlines()[4]


def test_each_transition_of_a_staircase_is_reported(tmp_path):
    time = noise(3, opt=["a", "b"]) * xr.DataArray([2, 1], dims="opt")
    loss = xr.where(time > STEP, 9, xr.where(6 * time > STEP, 3, 0.1)).rename("loss")
    text = plx.report(loss, tmp_path / "page.md", all_transitions=True).read_text(encoding="utf-8")
    assert "6 at transition = 1 and 6 at transition = 2" in text and "With transition = 2" in text


def test_a_notebook_shows_the_findings_and_the_page(tmp_path):
    times = plx.event_times({"<a>": [400, 520, 610], "b": [100, 130, 150]})
    overview, page = analyze(times), plx.report(times, tmp_path / "page.html")
    assert html.escape(overview.headline[0].text) in overview._repr_html_()
    assert "<a>" not in overview._repr_html_()
    assert page.read_text(encoding="utf-8") in html.unescape(page._repr_html_())
    assert page == tmp_path / "page.html" == pickle.loads(pickle.dumps(page))
    assert page.parent._repr_html_() is None


def test_the_terminal_and_both_pages_open_with_the_same_words(tmp_path, capsys):
    runs = grokking(noise(4, opt=["a", "b"], task=["x", "y"]) * xr.DataArray([9, 3], dims="opt"))
    plx.save(runs, path := tmp_path / "runs.nc")
    sentences = [one.text for one in headline(runs)]
    cli.app(["analyze", str(path)], standalone_mode=False)
    assert capsys.readouterr().out.splitlines()[: len(sentences)] == sentences
    page = html.unescape(plx.report(path, tmp_path / "page.html").read_text(encoding="utf-8"))
    lead = page.split('<section class="lead">')[1].split("</section>")[0]
    assert all(text in lead for text in sentences) and lead.count("<img") == 1
    assert '<details id="condition-by-condition">' in page
    lines = plx.report(path, tmp_path / "page.md").read_text(encoding="utf-8").splitlines()
    assert lines[4 : 4 + len(sentences)] == ["- " + text.replace("<", r"\<") for text in sentences]


@pytest.mark.parametrize("pace", [[np.inf, 3, 1], [np.inf, 1, 3]])
def test_a_named_baseline_that_never_learns_leaves_the_factor_between_the_others(pace):
    time = noise(5, opt=["sgd", "adam", "muon"]) * xr.DataArray(pace, dims="opt")
    often, faster, _ = headline(plx.event_times(time, last_time=1e4), baseline="sgd")
    quick, slow = ("muon", "adam") if pace[2] == 1 else ("adam", "muon")
    direct = plx.compare(time.sel(opt=[slow, quick]), "opt").sel(opt=quick)
    assert often.verdict == "more_often" and f"× faster than those with {slow}" in faster.text
    assert faster.estimate == pytest.approx(float(direct["speedup"]))
    assert faster.p_value == pytest.approx(2 * float(direct["p_value"]))


@pytest.mark.parametrize(("records", "said"), [(1, True), (4, True), (5, False)])
def test_too_few_records_are_no_failure_to_learn(records, said):
    loss = (1 + 0 * STEP).where(100 * records >= STEP).rename("loss")
    assert ("too few to tell" in analyze(loss).headline[0].text) == said


def test_a_precursor_is_given_as_the_share_of_pairs_that_it_gets_right():
    runs = grokking(5 * noise(12)).drop_vars("sharpness")
    lower, higher = (analyze(runs.assign(norm=way * runs["norm"])).findings[-1] for way in (-1, 1))
    assert lower.estimate == pytest.approx(1 - higher.estimate) and higher.estimate > 0.9
    assert lower.text.replace("lower", "higher") == higher.text


def test_the_widest_gain_comes_first_and_a_setting_is_as_large_as_its_range():
    time = noise(6, opt=list("abcd"), act=["p", "q"])
    time = time * xr.DataArray([1, 0.6, 0.3, 3], dims="opt") * xr.DataArray([1, 6], dims="act")
    assert headline(time)[0].subject == {"opt": "c"}  # 10× from c to d, though 3.3× from a


def test_a_turning_effect_allows_for_being_a_further_question():
    time = noise(6, opt=["a", "b"], task=["x", "y"])
    time = time * xr.DataArray([[1, 1], [0.5, 2]], dims=["opt", "task"])
    (turn,) = [one for one in headline(time) if one.verdict == "depends"]
    direct = plx.compare(time, "opt", across="task")["heterogeneity_p_value"].sel(opt="b")
    assert turn.p_value / float(direct) == pytest.approx(5)


def test_a_delay_that_could_be_none_stays_out_of_the_headline():
    overview = analyze(grokking(noise(8) / 2.2))
    assert "delay" in repr(overview) and "delay" not in " ".join(map(str, overview.headline))


@pytest.mark.parametrize(("last", "is_grid"), [("sort_muon", True), ("sort_lion", False)])
def test_names_that_cross_two_settings_are_pointed_out(last, is_grid):
    times = plx.event_times(noise(3, condition=["copy_adam", "copy_muon", "sort_adam", last]))
    assert ("make a grid of 2 × 2" in str(analyze(times))) == is_grid


def test_a_side_that_was_stopped_before_any_run_learned_cannot_be_compared():
    time = noise(4, opt=["adam", "muon"]).where(lambda t: t["opt"] == "adam", np.inf)
    last_time = xr.DataArray([5000, 300], dims="opt")
    assert headline(plx.event_times(time, last_time=last_time))[0].text == (
        "Runs with opt = muon cannot be compared with those with adam: one side was stopped at "
        "step 300, before any run had learned."
    )


def test_a_run_without_the_held_out_curve_did_not_merely_fit():
    fit = expit((STEP - noise(4)) / 100)
    runs = xr.Dataset({"train_acc": fit, "test_acc": fit.where(fit["seed"] > 0)})
    assert not any("did not follow" in one.text for one in analyze(runs).findings)
