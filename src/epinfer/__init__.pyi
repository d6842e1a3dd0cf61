from .errors import InputError as InputError
from .errors import ModelError as ModelError
