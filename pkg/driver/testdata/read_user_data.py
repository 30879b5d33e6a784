"""Reads vm.json with cloud-init's own code, runs none of it, and prints what a guest would get.

It leaves the merged cloud-config.yaml and network.json for cloud-init's commands.
"""
import json
import sys
from xml.sax.saxutils import quoteattr

from cloudinit import handlers, helpers, user_data, util
from cloudinit.handlers.cloud_config import CloudConfigPartHandler
from cloudinit.sources import DataSourceOVF, DataSourceVMware

OVF = "http://schemas.dmtf.org/ovf/environment/1"


def from_extra_config(keys):
    def value(key):
        return DataSourceVMware.decode(key, keys[key + ".encoding"], keys[key])

    metadata = DataSourceVMware.load_json_or_yaml(value("guestinfo.metadata"))
    return metadata, metadata["network"], value("guestinfo.userdata")


def from_ovf(properties):
    listed = "".join(f"<Property oe:key={quoteattr(k)} oe:value={quoteattr(v)}/>" for k, v in properties.items())
    document = f'<Environment xmlns="{OVF}" xmlns:oe="{OVF}"><PropertySection>{listed}</PropertySection></Environment>'
    assert len(document) <= 64 << 10
    metadata, data, _ = DataSourceOVF.read_ovf_environment(document, read_network=True)
    return metadata, metadata["network-config"], data


channel = sys.argv[1]
with open("vm.json") as file:
    metadata, network, data = {"extraConfig": from_extra_config, "ovf": from_ovf}[channel](json.load(file)[channel])

paths = helpers.Paths({"cloud_dir": "cloud", "run_dir": "run"})
merger = CloudConfigPartHandler(paths)
found = {"text/x-shellscript": [], "text/cloud-boothook": []}


def take(_, filename, payload, headers):
    kind = headers["Content-Type"]
    if kind == "text/cloud-config":
        merger.handle_part(None, kind, filename, payload, None, headers)
    else:
        found[kind].append(payload)


handlers.walk(user_data.UserDataProcessor(paths).process(data), take, None)
util.write_file("./cloud-config.yaml", "#cloud-config\n" + json.dumps(merger.cloud_buf))
util.write_file("./network.json", json.dumps({"network": network}))
json.dump(
    {"scripts": found["text/x-shellscript"], "boothooks": found["text/cloud-boothook"], "config": merger.cloud_buf, "metadata": metadata},
    sys.stdout,
)
