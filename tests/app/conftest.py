import threading

import pytest

from quantour.app.server import LocalApp


@pytest.fixture(scope="session")
def address():
    app = LocalApp()
    thread = threading.Thread(target=app.serve, args=[str])
    thread.start()
    yield app.address
    app.stop()
    thread.join()
