//! The way that an HTTP request takes: through which proxy, and along which redirects.

mod plain_proxy;
mod proxy_choice;
mod redirects;

pub use plain_proxy::PlainProxyConnector;
pub use proxy_choice::{UnusableProxy, proxy_for};
pub use redirects::{RedirectError, RequestWithBody, follow_redirects};
