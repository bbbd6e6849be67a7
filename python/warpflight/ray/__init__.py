"""Warpflight on Ray, which `pip install 'warpflight[ray]'` brings.

`read`, `read_sql` and `write` move Ray Datasets from and to one server in parallel. A `Cluster` runs operators on
Datasets across one server per GPU. Ray places the work, moves the rows and retries; the servers do the computing.
"""

from ._cluster import Cluster, GroupBy
from ._transfer import read, read_sql, write

__all__ = ["Cluster", "GroupBy", "read", "read_sql", "write"]
