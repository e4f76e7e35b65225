import os

from absl import app, flags
from exchange import defaults, leaves, nested, report

SINGLE = {
    bool: flags.DEFINE_bool,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
    list: flags.DEFINE_list,
}
REPEATED = {
    int: flags.DEFINE_multi_integer,
    float: flags.DEFINE_multi_float,
    str: flags.DEFINE_multi_string,
}


def define(key, default):
    if isinstance(default, list) and os.environ.get("LIST") == "repeat":
        return REPEATED[type(default[0])](key, default, "")
    return SINGLE[type(default)](key, default, "")


held = {key: define(key, default) for key, default in leaves(defaults())}
app.run(lambda _: report(nested({key: flag.value for key, flag in held.items()})))
