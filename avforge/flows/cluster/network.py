"""The address that this machine's services listen on."""

import os
import socket
from ipaddress import ip_address

import psutil

from avforge.core.errors import InputError, suggest
from avforge.core.manifest import Cluster

LOOPBACK = "127.0.0.1"


def own_address(cluster: Cluster | None) -> str:
    """Loopback, unless other machines have to reach this one."""
    if cluster is None or (cluster.interface is None and cluster.nodes <= 1):
        return LOOPBACK
    host = socket.gethostname()
    if cluster.interface:
        addresses = {
            name: each.address
            for name, assigned in psutil.net_if_addrs().items()
            for each in reversed(assigned)
            if each.family == socket.AF_INET
        }
        if cluster.interface not in addresses:
            raise InputError(
                f"cluster.interface: {host} has no IPv4 address on {cluster.interface!r}. "
                + suggest(cluster.interface, addresses)
            )
        return str(addresses[cluster.interface])
    try:
        address = socket.gethostbyname(host)
    except socket.gaierror:
        address = LOOPBACK
    if ip_address(address).is_loopback:
        raise InputError(
            f"cluster.interface: the name {host} gives no address that other machines can reach. "
            "Name the network between the nodes, such as ib0, or lo if all are on this machine."
        )
    return address


def answers(address: str) -> bool:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host, int(port)), timeout=10).close()
    except (OSError, OverflowError):
        return False
    return True


def bypass_proxy(host: str) -> None:
    """A cluster's HTTP_PROXY is for the internet, and has no route to its nodes."""
    listed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    if listed != "*":
        hosts = ",".join(dict.fromkeys([*filter(None, listed.split(",")), host]))
        os.environ.update(no_proxy=hosts, NO_PROXY=hosts)
