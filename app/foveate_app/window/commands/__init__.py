"""The menus, and the handlers of the commands that need a dialog or a background job."""
