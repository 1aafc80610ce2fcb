"""The sections of a run's page that show its analysis."""

from weightmax.analysis import Analysis
from weightmax.reports import analysis_figures as figures
from weightmax.reports.page import ReportPage


def add_analysis(page: ReportPage, analysis: Analysis) -> None:
    """A part that does not apply has its sentences, which say so, and no figure."""

    def add(name: str, drawn: figures.Drawn) -> None:
        page.figure(name, drawn[0], drawn[1].to_dicts())

    def section(heading: str, part: str) -> None:
        if said := analysis.sentences[part]:
            page.heading(heading)
            page.text(" ".join(said))

    neurons, groups = analysis.neurons, analysis.groups
    if page.brief:
        for said in analysis.sentences.values():
            page.text(" ".join(said))
    else:
        page.heading("The learned network")
        for change in analysis.sentences["changes"]:
            page.warning(change)
    add("network", figures.network(analysis))
    if page.brief:
        return
    if len(analysis.spikes):
        add("spikes", figures.raster(analysis))

    section("Who contributes", "contribution")
    if tried := neurons["contribution"].count():
        add("contributions", figures.contributions(neurons, "name"))
    if analysis.groups_tell_more:
        add("contributions-of-groups", figures.contributions(groups, "group"))
    if len(neurons):
        page.downloads({"neurons": neurons.to_dicts(), "groups": groups.to_dicts()})

    section("Who is paid", "pay")
    if any(analysis.history[column].count() for column in figures.HISTORIES):
        add("pay", figures.history(analysis))
    if tried and analysis.pay:
        add("pay-and-contribution", figures.pay_against_contribution(analysis))

    section("Whether self-interest points the right way", "gradient")
    if analysis.angles["angle"].count():
        add("angles", figures.angles(analysis))

    section("Who does what", "selectivity")
    if neurons["input_selectivity"].count():
        add("selectivity", figures.selectivity(analysis))
