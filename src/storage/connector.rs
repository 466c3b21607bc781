//! Opens the store at a location. Stores that one connector has opened share their connections and their sign-ins.

use super::azure::Access;
use super::backend::Attempt;
use super::folder::Folder;
use super::handle::Storage;
use super::location::Location;

#[derive(Default)]
pub struct Connector {
    azure: super::azure::Clients,
    #[cfg(feature = "s3")]
    s3: std::sync::Arc<super::s3::Service>,
}

impl Connector {
    /// This makes no request.
    pub(super) fn connect(&self, location: &Location, access: Access) -> Attempt<Storage> {
        match location {
            Location::Folder(path) => Ok(Storage::new(Folder::new(path.clone()))),
            Location::Blobs(folder) => self.azure.connect(folder, access).map(Storage::new),
            #[cfg(feature = "s3")]
            Location::Bucket(folder) => Ok(Storage::new(self.s3.open(folder))),
            #[cfg(not(feature = "s3"))]
            Location::Bucket(_) => Err(super::Fault::new(super::Kind::Refused, "this build lacks the feature `s3`")),
        }
    }

    /// How it has signed in so far, in words. Azure's keys and signatures need no sign-in.
    #[cfg(feature = "cli")]
    pub(crate) fn ways_signed_in(&self) -> Vec<String> {
        let ways = self.azure.ways_signed_in().into_iter();
        #[cfg(feature = "s3")]
        let ways = ways.chain(self.s3.way_signed_in());
        ways.collect()
    }
}
