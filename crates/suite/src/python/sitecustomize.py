"""Python imports this as it starts. It loads the plugin, and then the module that it has hidden."""

import importlib.util
import sys

import testrig_unittest

sys.path[:] = [path for path in sys.path if path != testrig_unittest.link.FOLDER]
testrig_unittest.install()

own = sys.modules.pop(__name__)
if importlib.util.find_spec(__name__):
    importlib.import_module(__name__)
else:
    sys.modules[__name__] = own
