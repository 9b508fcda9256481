"""Has cloud-init's own modules parse and merge user data, and prints what a guest would act on.

Reads a JSON list of base64 user data. It works in temporary folders, looks for no datasource
and runs nothing that the data holds.
"""

import base64
import json
import logging
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

ROOT = Path(__file__).resolve().parents[3] / ".cache/cloud-init"
sys.path.insert(0, str(ROOT / "usr/lib/python3/dist-packages"))

from cloudinit import handlers, helpers, user_data, util
from cloudinit.distros import ug_util
from cloudinit.handlers.boot_hook import BootHookPartHandler
from cloudinit.handlers.cloud_config import CloudConfigPartHandler
from cloudinit.handlers.jinja_template import JinjaTemplatePartHandler
from cloudinit.handlers.shell_script import ShellScriptPartHandler
from cloudinit.settings import PER_INSTANCE

INSTANCE_DATA = {"v1": {"local_hostname": "from-metadata", "distro": "debian"}}


class UnrunBootHooks(BootHookPartHandler):
    def handle_part(self, data, ctype, filename, payload, frequency):
        if ctype not in handlers.CONTENT_SIGNALS:
            self._write_part(payload, filename)


class Complaints(logging.Handler):
    def __init__(self):
        super().__init__(logging.WARNING)
        self.messages = []

    def emit(self, record):
        self.messages.append(record.getMessage())


def handle_parts(blob, paths):
    config, scripts = CloudConfigPartHandler(paths), ShellScriptPartHandler(paths)
    templates = JinjaTemplatePartHandler(paths, sub_handlers=[config, scripts])
    modules = [config, scripts, templates, UnrunBootHooks(paths, None)]
    registry = helpers.ContentHandlers()
    for module in modules:
        registry.register(module)
        handlers.call_begin(module, None, PER_INSTANCE)
    state = {"handlers": registry, "data": None, "frequency": PER_INSTANCE, "excluded": []}
    handlers.walk(user_data.UserDataProcessor(paths).process(blob), handlers.walker_callback, state)
    for module in modules:
        handlers.call_end(module, None, PER_INSTANCE)


def contents(folder):
    return [file.read_bytes().decode() for file in sorted(Path(folder).glob("*"))]


def consume(blob, folder):
    instance = SimpleNamespace(get_instance_id=lambda: "check")
    paths = helpers.Paths({"cloud_dir": folder, "run_dir": folder}, instance)
    Path(paths.get_runpath("instance_data_sensitive")).write_text(json.dumps(INSTANCE_DATA))
    complaints = Complaints()
    logging.getLogger().handlers = [complaints]
    handle_parts(blob, paths)

    config = util.read_conf(paths.get_ipath("cloud_config"))
    distro_config = util.read_conf(str(ROOT / "etc/cloud/cloud.cfg"))
    merged = util.mergemanydict([config, distro_config])
    distro = SimpleNamespace(get_default_user=lambda: distro_config["system_info"]["default_user"])
    cloud = SimpleNamespace(get_hostname=lambda **_: SimpleNamespace(hostname="from-metadata"))
    return {
        "config": json.loads(json.dumps(config)),
        # Python's own spelling shows types and large numbers, which JSON would blur.
        "exact": {key: repr(value) for key, value in config.items()},
        "users": ug_util.normalize_users_groups(merged, distro)[0],
        "hostname": util.get_hostname_fqdn(merged, cloud)[0] if {"hostname", "fqdn"} & set(merged) else None,
        "scripts": contents(paths.get_ipath_cur("scripts")),
        "boothooks": contents(paths.get_ipath("boothooks")),
        "complaints": complaints.messages,
    }


results = []
for encoded in json.load(sys.stdin):
    with tempfile.TemporaryDirectory() as scratch:
        results.append(consume(base64.b64decode(encoded), scratch))
json.dump(results, sys.stdout)
