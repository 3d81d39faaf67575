"""Small logs for the tests of `read_logs`."""

import json


def write(path, content):
    """Write text, or anything else as JSON, making the folders on the way."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return path


def points(runs, metric, **labels):
    """Return one run's logged values by step."""
    curve = runs[metric].sel(labels).squeeze([d for d in runs.dims if d not in {"time", *labels}])
    curve = curve.dropna("time")
    return dict(zip(curve.coords.get("step", curve["time"]).values, curve.values, strict=True))


def write_events(path, scalars, *, as_tensors=False, purge_step=None, hparams=None, texts=()):
    """Write an event file with scalars, each given as a step, a tag and a value."""
    from tensorboard.compat.proto.event_pb2 import Event, SessionLog
    from tensorboard.plugins.hparams.summary_v2 import hparams_pb
    from tensorboard.plugins.text.summary_v2 import text_pb
    from tensorboard.summary.writer.record_writer import RecordWriter
    from tensorboard.util.tensor_util import make_tensor_proto

    events = [Event(summary=text_pb(f"{tag}/text_summary", text)) for tag, text in texts]
    if purge_step is not None:
        events.append(Event(step=purge_step, session_log=SessionLog(status=SessionLog.START)))
    if hparams:
        events.append(Event(summary=hparams_pb(hparams)))
    for step, tag, number in scalars:
        events.append(Event(step=step))
        value = events[-1].summary.value.add(tag=tag)
        if as_tensors:
            value.tensor.CopyFrom(make_tensor_proto(number))
        else:
            value.simple_value = number
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        for event in events:
            RecordWriter(file).write(event.SerializeToString())
    return path
