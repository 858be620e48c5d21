"""The sections that hold a record's schema and a dynamic model."""

import numpy as np

from .._model.member import Member
from .._model.model import Model
from .._model.observer import StatePrior
from .._model.predictor import Disturbance, Predictor, Wiring, no_disturbance
from .._records.categories import sources
from .._records.clock import Clock
from .._records.endings import Ending, Endings
from .._records.lags import Lags
from .._records.record import History, Record
from .._records.schema import Schema
from .networks import (
    read_moments,
    read_network,
    read_noise,
    write_moments,
    write_network,
    write_noise,
)
from .values import Section, need

_LONGEST_LAG = 10**7  # a register this long takes 80 MB


def write_schema(schema: Schema) -> Section:
    """Return the section of what is known of a record."""
    return Section(
        _write_lags(schema.lags),
        n_columns=schema.n_columns,
        signal_columns=schema.columns,
        signal_names=schema.labels,
        output_signals=schema.outputs,
        group_column=schema.group,
        time_column=schema.time,
        container=schema.library,
        target_units=schema.units,
        flat_target=schema.flat,
        has_output_copy=schema.copies,
        sampling=_write_clock(schema.clock),
        column_names=schema.column_labels,
        categories=schema.categories,
        largest_leaps=schema.leaps,
        n_rows=schema.n_rows,
    )


def read_schema(section: Section) -> Schema:
    """Return what is known of a record."""
    n_columns = section.count("n_columns", 1)
    columns = section.indices("signal_columns", n_columns, None)
    outputs = section.indices("output_signals", len(columns), None)
    lags = _read_lags(section, len(columns))
    need(len(set(columns)) == len(columns) == len(section["signal_names"]), "signal_columns")
    need(len(set(outputs)) == len(outputs) and lags.feedback(outputs).lag.all(), "output_signals")
    need(
        len(sources(len(section["column_names"]), section["categories"])) == n_columns, "categories"
    )
    converts = section["target_units"] is not None
    return Schema(
        columns=columns,
        labels=section["signal_names"],
        outputs=outputs,
        lags=lags,
        group=section["group_column"],
        time=section["time_column"],
        clock=_read_clock(section["sampling"]),
        library=section["container"],
        n_columns=n_columns,
        units=section.floats("target_units", 2, len(outputs)) if converts else None,
        flat=bool(section["flat_target"]),
        copies=bool(section["has_output_copy"]),
        column_labels=section["column_names"],
        categories=section["categories"],
        leaps=section.floats("largest_leaps", 2, len(columns)),
        n_rows=section.count("n_rows", 0, np.inf),
    )


def _write_lags(lags: Lags) -> Section:
    return Section(lag_signals=lags.signal, lags=lags.lag)


def _read_lags(section: Section, n_signals: int) -> Lags:
    signals = section.indices("lag_signals", n_signals, None)
    return Lags(signals, section.indices("lags", _LONGEST_LAG, len(signals)))


def _write_clock(clock: Clock) -> Section:
    return Section(
        kind=clock.kind,
        step=clock.step,
        skips_weekends=clock.weekdays,
        first=clock.first,
        last=clock.last,
        ends_on_friday=clock.ends_on_friday,
        calendar=clock.calendar,
        weekmask=clock.weekmask,
        days_off=clock.days_off,
        interleaved=clock.interleaved,
        is_row_number=clock.weak,
    )


def _read_clock(section: Section) -> Clock:
    return Clock(
        kind=section["kind"],
        step=section["step"],
        weekdays=section["skips_weekends"],
        first=section["first"],
        last=section["last"],
        ends_on_friday=section["ends_on_friday"],
        calendar=section["calendar"],
        weekmask=section["weekmask"],
        days_off=section["days_off"],
        interleaved=section["interleaved"],
        weak=section["is_row_number"],
    )


def write_endings(endings: Endings) -> list[Section]:
    """Return a section for the end of each experiment."""
    return [
        Section(
            labels=labels,
            sampling=_write_clock(clock),
            signals=history.signals,
            states=list(history.states),
            states_row=history.first,
        )
        for labels, clock, history in endings.values()
    ]


def read_endings(
    sections: list[Section], schema: Schema, members: tuple[Member, ...] = ()
) -> Endings:
    """Return the end of each experiment."""
    endings = (
        Ending(own["labels"], _read_clock(own["sampling"]), _read_history(own, schema, members))
        for own in sections
    )
    return {ending.clock.last[0]: ending for ending in endings}


def _read_history(section: Section, schema: Schema, members: tuple[Member, ...]) -> History:
    signals, states = section.floats("signals", None, len(schema.columns)), section["states"]
    need(len(states) in (0, len(members)), "states")
    for state, member in zip(states, members, strict=False):
        Section(states=state).floats("states", member.predictor.n_state)
    return History(signals, tuple(states), section.count("states_row", 0, len(signals) + 1))


def write_excerpt(excerpt: Record | None) -> Section | None:
    """Return the section of some rows of the training record."""
    return excerpt and Section(signals=excerpt.signals, starts=excerpt.starts)


def read_excerpt(section: Section | None, schema: Schema) -> Record | None:
    """Return some rows of the training record, if the file has any."""
    if section is None:
        return None
    signals = section.floats("signals", None, len(schema.columns))
    starts = section.indices("starts", len(signals), None)
    need(len(starts) and starts[0] == 0 and np.all(np.diff(starts) > 0), "starts")
    return Record(signals, starts)


def write_model(model: Model) -> Section:
    """Return the section of a dynamic model, without its schema."""
    return Section(
        members=[_write_member(member) for member in model.members],
        output_mean=model.center,
        output_deviation=model.spread,
        warm_up=model.warm_up,
        holds_inputs=model.holds_inputs,
        endings=write_endings(model.endings),
    )


def read_model(section: Section, schema: Schema) -> Model:
    """Return a dynamic model."""
    members = tuple(_read_member(member, schema) for member in section["members"])
    need(len(members) % 2, "members")
    return Model(
        schema=schema,
        members=members,
        center=section.floats("output_mean", len(schema.outputs)),
        spread=section.floats("output_deviation", len(schema.outputs)),
        warm_up=section.count("warm_up", schema.lags.longest),
        holds_inputs=bool(section["holds_inputs"]),
        endings=read_endings(section["endings"], schema, members),
    )


def _write_member(member: Member) -> Section:
    predictor, prior, disturbance = member.predictor, member.prior, member.predictor.disturbance
    section = Section(
        _write_lags(member.lags) | write_moments(member.moments),
        network=write_network(predictor.net),
        measured_lags=predictor.wiring.measured_lags,
        noise=write_noise(predictor.noise),
        disturbance=None,
        state_prior=None,
        rule_shares=member.shares,
        bounds=predictor.limits if len(predictor.limits) else None,
    )
    if len(disturbance.lags):
        section["disturbance"] = Section(
            lags=disturbance.lags,
            autoregressive=disturbance.autoregressive,
            moving_average=disturbance.moving_average,
        )
    if prior:
        section["state_prior"] = Section(
            mean=prior.mean,
            covariance_root=prior.directions,
            error_variance=prior.variance,
            underweighting=prior.underweighting,
        )
    return section


def _read_member(section: Section, schema: Schema) -> Member:
    lags, net = _read_lags(section, len(schema.columns)), read_network(section["network"], None)
    need(set(zip(*lags, strict=True)) <= set(zip(*schema.lags, strict=True)), "lags")
    hidden = range(len(lags.lag), len(net.frame.center))
    n_outputs = len(net.frame.y_scale) - len(hidden)
    need(hidden.start <= hidden.stop and n_outputs > 0, "network")
    need(schema.units is None or n_outputs == len(schema.outputs), "network")
    predictor = Predictor(
        net,
        Wiring.of(n_outputs, schema.wired(lags), hidden, bool(section["measured_lags"])),
        read_noise(section["noise"], n_outputs),
        _read_disturbance(section["disturbance"], n_outputs),
    )
    if section.get("bounds") is not None:
        predictor = predictor._replace(limits=section.floats("bounds", n_outputs, 2))
    prior = None
    if own := section["state_prior"]:
        underweighting = own.get("underweighting", 1.0)  # version 2 always had this
        need(type(underweighting) is float and 0 <= underweighting <= 1, "underweighting")
        prior = StatePrior(
            own.floats("mean", predictor.n_state),
            own.floats("covariance_root", predictor.n_state, None),
            own.floats("error_variance", n_outputs),
            underweighting,
        )
    return Member(
        lags, read_moments(section, len(lags.lag)), predictor, prior, section["rule_shares"]
    )


def _read_disturbance(section: Section | None, n_outputs: int) -> Disturbance:
    if section is None:
        return no_disturbance(n_outputs)
    lags = section.indices("lags", _LONGEST_LAG, None)
    need(np.all(np.diff(lags, prepend=0) > 0), "disturbance")
    return Disturbance(
        lags,
        section.floats("autoregressive", n_outputs, len(lags)),
        section.floats("moving_average", n_outputs),
    )
