//! Sends requests to one bucket, in whichever region it turns out to be.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::http::response::Parts;
use hyper::{Method, Response, StatusCode};
use parking_lot::Mutex;
use url::Url;

use super::faults::{Refusal, broken};
use super::request::Request;
use super::service::{Service, is_region};
use crate::http::Pool;
use crate::storage::{Attempt, Fault, Kind, is_loopback};

/// A listing of the longest keys, encoded, is under half of this.
const MOST_XML_BYTES: usize = 8 << 20;
/// R2 takes one write to a key in this time.
const KEY_INTERVAL: Duration = Duration::from_secs(1);

pub struct Bucket {
    pub service: Arc<Service>,
    pub name: String,
    route: Mutex<Option<Arc<Route>>>,
}

struct Route {
    region: String,
    url: String,
    pool: Pool,
}

async fn whole(reply: Response<Incoming>) -> Attempt<(Parts, Bytes)> {
    let (head, body) = reply.into_parts();
    Ok((head, Limited::new(body, MOST_XML_BYTES).collect().await.map_err(|error| broken(&*error))?.to_bytes()))
}

impl Bucket {
    pub fn new(service: Arc<Service>, name: String) -> Self {
        Self { service, name, route: Mutex::default() }
    }

    /// Sends a request whose reply is short.
    pub async fn exchange(&self, request: Request) -> Attempt<(Parts, Bytes)> {
        whole(self.send(request).await?).await
    }

    /// Any reply but a success is a fault.
    pub async fn send(&self, mut request: Request) -> Attempt<Response<Incoming>> {
        let known = self.route.lock().clone();
        // The rare cases are boxed, or their size would be allocated for each report too.
        let route = match known {
            Some(route) => route,
            None => Box::pin(self.route_to(None)).await?,
        };
        let reply = self.send_by(&route, &mut request).await?;
        if reply.status().is_success() { Ok(reply) } else { Err(Box::pin(self.heed(reply, &request, &route)).await?) }
    }

    async fn send_by(&self, route: &Route, request: &mut Request) -> Attempt<Response<Incoming>> {
        let credentials = if request.is_anonymous { None } else { Some(self.service.sign_in.credentials().await?) };
        let request = request.build(&route.url, credentials.map(|it| (it, &*route.region)))?;
        route.pool.open(request).await.map_err(|error| broken(&*error))
    }

    /// From now on requests go to this region, or to that of the settings.
    async fn route_to(&self, region: Option<&str>) -> Attempt<Arc<Route>> {
        let settings = self.service.settings().await?;
        let mut current = self.route.lock();
        if let Some(route) = current.as_ref().filter(|it| region.is_none_or(|region| it.region == region)) {
            return Ok(Arc::clone(route));
        }
        let region = region.unwrap_or(&settings.region);
        let url = settings.url_of(&self.name, region);
        let pool = Url::parse(&url).ok().and_then(|url| Pool::new(&url, is_loopback(&url)).ok());
        let pool = pool.ok_or_else(|| Fault::new(Kind::Refused, "the bucket's address is not a URL"))?;
        Ok(Arc::clone(current.insert(Arc::new(Route { region: region.to_owned(), url, pool }))))
    }

    /// Does what a refusal calls for before the next attempt, and says what it means.
    async fn heed(&self, reply: Response<Incoming>, request: &Request, route: &Route) -> Attempt<Fault> {
        let (head, xml) = whole(reply).await?;
        let refusal = Refusal::of(&head, &xml);
        let mut region = refusal.region.clone();
        if region.is_none() && refusal.may_be_about_the_region() {
            // A redirect has no `Location`, but the reply to this names the region even if it is a refusal.
            let reply = self.send_by(route, &mut Request::new(Method::HEAD, String::new())).await?;
            region = Refusal::of(&reply.into_parts().0, b"").region;
        }
        if let Some(region) = region.filter(|it| *it != route.region && is_region(it)) {
            self.route_to(Some(&region)).await?;
            return Ok(Fault::new(Kind::Busy, format!("the bucket is in the region {region}; set AWS_REGION")));
        } else if refusal.is_about_expired_credentials() {
            self.service.sign_in.forget();
        } else if head.status == StatusCode::TOO_MANY_REQUESTS {
            tokio::time::sleep(KEY_INTERVAL).await;
        }
        Ok(refusal.explain(request))
    }
}
