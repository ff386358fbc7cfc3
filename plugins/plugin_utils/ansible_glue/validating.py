"""What the actions of role `validate` share."""

from ..validate import settings
from .action import Action


class ValidateAction(Action):
    def settings(self) -> settings.Settings:
        values = {name: self.variable(name) for name in settings.VARIABLES if name in self.variables}
        return settings.for_check_mode(values) if self.check_mode else settings.from_variables(values)
