def estimates(run):
    """Of a run with one point, by `metric` or `metric/group`."""
    rows = run.metrics["metric", "group", "estimate"].iter_rows()
    return {metric if group == "all" else f"{metric}/{group}": estimate for metric, group, estimate in rows}


def notices(run):
    return " ".join(run.table("notices")["message"])
