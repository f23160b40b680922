//! The desktop on X11.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use x11rb::connection::Connection;
use x11rb::errors::ReplyError;
use x11rb::protocol::res::{ClientIdMask, ClientIdSpec, ConnectionExt as _};
use x11rb::protocol::screensaver::ConnectionExt as _;
use x11rb::protocol::xproto::{
    Atom, AtomEnum, ClientMessageEvent, ConnectionExt as _, EventMask, GetPropertyReply, MapState,
    WindowClass,
};
use x11rb::rust_connection::RustConnection;

use super::{DesktopWindow, Rectangle, WindowState};
use crate::platform::Pid;

x11rb::atom_manager! {
    Atoms: AtomsCookie {
        WM_PROTOCOLS,
        WM_DELETE_WINDOW,
        _NET_CLIENT_LIST,
        _NET_WM_NAME,
        _NET_WM_STATE,
        _NET_WM_STATE_HIDDEN,
    }
}

pub struct Desktop {
    server: RustConnection,
    root: u32,
    screen: Rectangle,
    atoms: Atoms,
}

/// A window can go away between two requests, and is then simply not there.
fn unless_gone<T>(reply: Result<T, ReplyError>) -> Result<Option<T>> {
    match reply {
        Ok(value) => Ok(Some(value)),
        Err(ReplyError::X11Error(_)) => Ok(None),
        Err(lost) => Err(lost.into()),
    }
}

impl Desktop {
    /// Connects to the display that the app sees, given its environment.
    pub fn connect(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        if variable("WAYLAND_DISPLAY").is_some() {
            bail!(
                "Wayland tells no program about another's windows or input; an `exec` step can ask your compositor"
            );
        }
        let display = variable("DISPLAY").context("there is no display (DISPLAY is not set)")?;
        let (server, screen) = x11rb::connect(Some(&display))
            .with_context(|| format!("cannot open display {display}"))?;
        let screen = server
            .setup()
            .roots
            .get(screen)
            .context("the display has no such screen")?;
        let (root, screen) = (
            screen.root,
            Rectangle::new(0, 0, screen.width_in_pixels, screen.height_in_pixels),
        );
        let atoms = Atoms::new(&server)?.reply()?;
        Ok(Self {
            server,
            root,
            screen,
            atoms,
        })
    }

    /// The time since the last key press or pointer movement.
    pub fn input_idle(&self) -> Result<Duration> {
        Ok(Duration::from_millis(
            self.server
                .screensaver_query_info(self.root)?
                .reply()?
                .ms_since_user_input
                .into(),
        ))
    }

    /// Every application window, whoever owns it.
    /// X11 shows them to anyone.
    pub fn check_titles(&self) -> Result<()> {
        Ok(())
    }

    pub fn windows(&self) -> Result<Vec<DesktopWindow>> {
        let mut stack = Vec::new();
        for id in self.server.query_tree(self.root)?.reply()?.children {
            stack.extend(
                unless_gone(self.shown(id))?
                    .flatten()
                    .map(|(place, popup)| (id, place, popup)),
            );
        }
        let managed = self.property(self.root, self.atoms._NET_CLIENT_LIST)?;
        let clients: Vec<u32> = match managed.value32() {
            Some(clients) => clients.collect(),
            // Without a window manager, whatever is shown is an application's.
            None => stack
                .iter()
                .filter(|(_, _, popup)| !popup)
                .map(|(id, ..)| *id)
                .collect(),
        };
        let windows = clients
            .into_iter()
            .map(|id| unless_gone(self.describe(id, &stack)).map(Option::flatten));
        windows.filter_map(Result::transpose).collect()
    }

    /// Where a window is drawn, if it is, and whether it is a menu or the like.
    fn shown(&self, id: u32) -> Result<Option<(Rectangle, bool)>, ReplyError> {
        let attributes = self.server.get_window_attributes(id)?.reply()?;
        if attributes.map_state != MapState::VIEWABLE
            || attributes.class != WindowClass::INPUT_OUTPUT
        {
            return Ok(None);
        }
        let size = self.server.get_geometry(id)?.reply()?;
        let corner = self
            .server
            .translate_coordinates(id, self.root, 0, 0)?
            .reply()?;
        Ok(Some((
            Rectangle::new(corner.dst_x, corner.dst_y, size.width, size.height),
            attributes.override_redirect,
        )))
    }

    fn describe(
        &self,
        id: u32,
        stack: &[(u32, Rectangle, bool)],
    ) -> Result<Option<DesktopWindow>, ReplyError> {
        // The server's word for it: a window's own `_NET_WM_PID` is wrong from inside a sandbox.
        let spec = ClientIdSpec {
            client: id,
            mask: ClientIdMask::LOCAL_CLIENT_PID,
        };
        let owners = self.server.res_query_client_ids(&[spec])?.reply()?.ids;
        let Some(&owner) = owners.first().and_then(|owner| owner.value.first()) else {
            return Ok(None);
        };

        let mut frame = id;
        while let parent = self.server.query_tree(frame)?.reply()?.parent
            && parent != self.root
        {
            frame = parent;
        }
        let flags = self.property(id, self.atoms._NET_WM_STATE)?;
        let hidden = flags
            .value32()
            .into_iter()
            .flatten()
            .any(|flag| flag == self.atoms._NET_WM_STATE_HIDDEN);
        let above = stack
            .iter()
            .skip_while(|(id, ..)| *id != frame)
            .skip(1)
            .map(|(_, place, _)| *place);
        let state = match self.shown(id)? {
            Some((place, _)) if !hidden => place.state(self.screen, above),
            _ => WindowState::Minimised,
        };
        let mut title = self.property(id, self.atoms._NET_WM_NAME)?.value;
        if title.is_empty() {
            title = self.property(id, AtomEnum::WM_NAME.into())?.value;
        }
        Ok(Some(DesktopWindow {
            id,
            owner: owner as Pid,
            title: String::from_utf8_lossy(&title).into_owned(),
            state,
        }))
    }

    fn property(&self, window: u32, name: Atom) -> Result<GetPropertyReply, ReplyError> {
        self.server
            .get_property(false, window, name, AtomEnum::ANY, 0, 4096)?
            .reply()
    }

    /// Sends what a window manager sends when the Close button is pressed.
    pub fn close(&self, window: &DesktopWindow) -> Result<()> {
        let request = [self.atoms.WM_DELETE_WINDOW, x11rb::CURRENT_TIME, 0, 0, 0];
        let event = ClientMessageEvent::new(32, window.id, self.atoms.WM_PROTOCOLS, request);
        unless_gone(
            self.server
                .send_event(false, window.id, EventMask::NO_EVENT, event)?
                .check(),
        )
        .map(drop)
    }
}
