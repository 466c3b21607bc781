//! Builds clients that share their connections and their tokens.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use azure_core::{ClientOptions, RetryOptions, TransportOptions};
use azure_storage::clients::new_pipeline_from_options;
use azure_storage::{CloudLocation, StorageCredentials};
use azure_storage_blobs::prelude::ClientBuilder;
use parking_lot::Mutex;

use super::identity::Tokens;
use super::put_blob::{Authorization, PutBlob};
use super::transport::Transport;
use super::{Access, Azure};
use crate::http::Pool;
use crate::storage::{Attempt, BlobFolder, Credential, Fault, Identity, Kind};

#[derive(Default)]
pub struct Clients {
    /// By whether the endpoint is on this machine.
    transports: Mutex<BTreeMap<bool, Arc<Transport>>>,
    /// The pools for Put Blob, by endpoint.
    pools: Mutex<BTreeMap<String, Arc<Pool>>>,
    tokens: Mutex<BTreeMap<Identity, Arc<Tokens>>>,
}

impl Clients {
    pub(in crate::storage) fn connect(&self, folder: &BlobFolder, access: Access) -> Attempt<Azure> {
        let account = &folder.account;
        let transport = match self.transports.lock().entry(account.loopback) {
            Entry::Occupied(known) => Arc::clone(known.get()),
            Entry::Vacant(slot) => Arc::clone(slot.insert(Arc::new(Transport::new(account.loopback)?))),
        };
        // Retries are `storage::retry`'s job alone.
        let options =
            ClientOptions::new(TransportOptions::new(Arc::clone(&transport) as _)).retry(RetryOptions::none());
        let (credentials, authorization) = self.credentials(&account.credential)?;
        let location = CloudLocation::Custom { account: String::new(), uri: account.endpoint.clone() };
        let container = ClientBuilder::with_location(location, credentials.clone())
            .client_options(options.clone())
            .container_client(&folder.container);
        let pipeline = new_pipeline_from_options(options, credentials);
        let not_a_url = || Fault::new(Kind::Refused, "the blob endpoint is not a URL");
        let url = container.url().map_err(|_| not_a_url())?;
        let pool = match self.pools.lock().entry(account.endpoint.clone()) {
            Entry::Occupied(known) => Arc::clone(known.get()),
            Entry::Vacant(slot) => {
                let pool = Pool::new(&url, account.loopback).map_err(|_| not_a_url())?;
                Arc::clone(slot.insert(Arc::new(pool)))
            }
        };
        let put_blob = PutBlob { pool, authorization, container: url };
        Ok(Azure { folder: folder.clone(), access, container, pipeline, transport, put_blob })
    }

    /// How it has signed in so far, in words. A key or a SAS needs no sign-in.
    #[cfg(feature = "cli")]
    pub(crate) fn ways_signed_in(&self) -> Vec<String> {
        self.tokens.lock().values().filter_map(|tokens| tokens.way_used()).collect()
    }

    /// One credential, in the SDK's form and in our own.
    fn credentials(&self, credential: &Credential) -> Attempt<(StorageCredentials, Authorization)> {
        Ok(match credential {
            Credential::Key { account, key } => {
                (StorageCredentials::access_key(account, key.expose().to_owned()), Authorization::key(account, key)?)
            }
            Credential::Sas(sas) => {
                let malformed = |_| Fault::new(Kind::Refused, "the shared access signature is malformed");
                (StorageCredentials::sas_token(sas.expose()).map_err(malformed)?, Authorization::sas(sas))
            }
            Credential::Identity(identity) => {
                let mut known = self.tokens.lock();
                let tokens = known.entry(identity.clone()).or_insert_with(|| Arc::new(Tokens::new(identity)));
                (
                    StorageCredentials::token_credential(Arc::clone(tokens) as _),
                    Authorization::Token(Arc::clone(tokens)),
                )
            }
        })
    }
}
