"""For `mitmdump -s proxy/addon.py`. `mitmdump -s proxy/addon.py --options` lists guard_*."""

from browsesafe_guard.mitm.addon import GuardAddon

addons = [GuardAddon()]
