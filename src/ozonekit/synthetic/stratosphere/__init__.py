"""A synthetic stratosphere, with and without aircraft. See docs/methods/synthetic-data.md."""

from ozonekit.synthetic.stratosphere.files import write_runs
from ozonekit.synthetic.stratosphere.simulation import stratosphere_response

__all__ = ["stratosphere_response", "write_runs"]
