"""Constructs every panel of the window."""

from foveate_app.player.gaze.nss_series import NssSeries
from foveate_app.player.gaze.table_state import GazeTableState
from foveate_app.player.player import Player
from foveate_app.window.panels.explanation import ExplanationPanel
from foveate_app.window.panels.learning import LearningPanel
from foveate_app.window.panels.maps import MapsPanel
from foveate_app.window.panels.plots import PlotsPanel
from foveate_app.window.panels.regions import RegionsPanel
from foveate_app.window.panels.settings import SettingsPanel
from foveate_app.window.panels.viewers import ViewersPanel
from foveate_app.window.video.annotations import AnnotationState
from foveate_app.window.widgets.actions import ActionRegistry


class PanelCatalogue:
    """Holds each panel as an attribute.

    Attributes:
        side_panels: The panels beside the video, in tab order. `plots` is below the video.
    """

    def __init__(
        self,
        player: Player,
        actions: ActionRegistry,
        annotations: AnnotationState,
        gaze_state: GazeTableState,
        nss_series: NssSeries,
    ) -> None:
        """Construct the panels, and pass each the collaborators that it uses.

        Args:
            player: Owns the playback, display and model components.
            actions: Provides the actions of the panels' buttons.
            annotations: Holds the selected point.
            gaze_state: Holds the open gaze table.
            nss_series: Holds each frame's score against that table.
        """
        self.settings = SettingsPanel(player.display, player.model, player.threads, actions)
        self.maps = MapsPanel(player.display, player.panel_worker)
        self.explanation = ExplanationPanel(player, actions, annotations)
        self.learning = LearningPanel(
            player.playback, player.display, player.teaching, player.model, actions
        )
        self.regions = RegionsPanel(
            player.playback, player.display, player.model, player.threads, player.regions, actions
        )
        self.viewers = ViewersPanel(player.display, player.model, actions, gaze_state, nss_series)
        self.plots = PlotsPanel(player)
        self.side_panels = (
            self.settings,
            self.maps,
            self.explanation,
            self.learning,
            self.regions,
            self.viewers,
        )
