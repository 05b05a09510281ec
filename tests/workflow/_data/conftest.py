from tests._tables.conftest import write

__all__ = ["write"]
