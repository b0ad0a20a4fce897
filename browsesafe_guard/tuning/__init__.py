"""Work on a policy with an audit log: replay, explain, check, tune and write."""
