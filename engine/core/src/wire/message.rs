//! The JSON-RPC envelope.

use serde::{Deserialize, Serialize, Serializer, ser::SerializeMap};
use serde_json::Value;

use super::{Object, RequestId, RpcError};

/// One JSON-RPC message.
///
/// ```
/// use mcp_engine_core::wire::{Message, Request, method};
///
/// let message: Message = serde_json::from_str(r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#)?;
/// assert_eq!(message, Request::new(1, method::PING).into());
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Object")]
#[non_exhaustive]
pub enum Message {
    /// Expects a response.
    Request(Request),
    /// Expects nothing.
    Notification(Notification),
    /// Answers a request.
    Response(Response),
}

/// A message that expects a response.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Request {
    /// Echoed in the response.
    pub id: RequestId,
    /// One of [`method`](super::method), or an extension's.
    pub method: String,
    /// The method's parameters.
    pub params: Option<Object>,
    /// The envelope's fields that this crate does not know.
    pub extra: Object,
}

/// A message that is never answered.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Notification {
    /// One of [`method`](super::method), or an extension's.
    pub method: String,
    /// The method's parameters.
    pub params: Option<Object>,
    /// The envelope's fields that this crate does not know.
    pub extra: Object,
}

/// The answer to a request.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Response {
    /// The request's id. Only an error can lack it, when the id could not be read.
    pub id: Option<RequestId>,
    /// The result, or why there is none. A tool's own failure is a result, with `isError` set.
    pub outcome: Result<Value, RpcError>,
    /// The envelope's fields that this crate does not know.
    pub extra: Object,
}

impl Request {
    /// A request without parameters.
    pub fn new(id: impl Into<RequestId>, method: impl Into<String>) -> Self {
        Self { id: id.into(), method: method.into(), params: None, extra: Object::new() }
    }

    /// Sets the parameters.
    ///
    /// # Errors
    /// If `params` does not serialize to a JSON object.
    pub fn params(mut self, params: impl Serialize) -> serde_json::Result<Self> {
        self.params = Some(to_object(params)?);
        Ok(self)
    }
}

impl Notification {
    /// A notification without parameters.
    pub fn new(method: impl Into<String>) -> Self {
        Self { method: method.into(), params: None, extra: Object::new() }
    }

    /// Sets the parameters.
    ///
    /// # Errors
    /// If `params` does not serialize to a JSON object.
    pub fn params(mut self, params: impl Serialize) -> serde_json::Result<Self> {
        self.params = Some(to_object(params)?);
        Ok(self)
    }
}

impl Response {
    /// A successful response.
    pub fn result(id: impl Into<RequestId>, result: Value) -> Self {
        Self { id: Some(id.into()), outcome: Ok(result), extra: Object::new() }
    }

    /// A failed response.
    pub fn error(id: Option<RequestId>, error: RpcError) -> Self {
        Self { id, outcome: Err(error), extra: Object::new() }
    }
}

/// `value` as a JSON object.
///
/// # Errors
/// If it serializes to anything else.
pub fn to_object(value: impl Serialize) -> serde_json::Result<Object> {
    match serde_json::to_value(value)? {
        Value::Object(object) => Ok(object),
        _ => Err(serde::ser::Error::custom("expected a JSON object")),
    }
}

impl From<Request> for Message {
    fn from(request: Request) -> Self {
        Self::Request(request)
    }
}

impl From<Notification> for Message {
    fn from(notification: Notification) -> Self {
        Self::Notification(notification)
    }
}

impl From<Response> for Message {
    fn from(response: Response) -> Self {
        Self::Response(response)
    }
}

impl TryFrom<Object> for Message {
    type Error = RpcError;

    fn try_from(mut extra: Object) -> Result<Self, RpcError> {
        let invalid = RpcError::invalid_request;
        if extra.remove("jsonrpc").is_none_or(|version| version != "2.0") {
            return Err(invalid(r#"`jsonrpc` must be "2.0""#));
        }
        let id = extra.remove("id");
        let read_id = |id: Value| {
            RequestId::from_value(&id).ok_or(invalid("`id` must be a string or a 64-bit integer"))
        };
        let Some(method) = extra.remove("method").filter(|method| !method.is_null()) else {
            let error = extra.remove("error").filter(|error| !error.is_null());
            let outcome = match (extra.remove("result"), error) {
                (Some(result), None) => Ok(result),
                (None | Some(Value::Null), Some(error)) => Err(RpcError::deserialize(error)
                    .map_err(|_| invalid("`error` needs an integer `code` and a `message`"))?),
                _ => return Err(invalid("a message needs one of `method`, `result` and `error`")),
            };
            let id = id.filter(|id| !id.is_null()).map(read_id).transpose()?;
            if id.is_none() && outcome.is_ok() {
                return Err(invalid("a result needs an `id`"));
            }
            return Ok(Response { id, outcome, extra }.into());
        };
        let Value::String(method) = method else {
            return Err(invalid("`method` must be a string"));
        };
        let params = match extra.remove("params") {
            None | Some(Value::Null) => None,
            Some(Value::Object(params)) => Some(params),
            Some(Value::Array(items)) if items.is_empty() => Some(Object::new()),
            Some(_) => return Err(invalid("`params` must be an object")),
        };
        Ok(match id {
            Some(id) => Request { id: read_id(id)?, method, params, extra }.into(),
            None => Notification { method, params, extra }.into(),
        })
    }
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (id, method, params, extra) = match self {
            Self::Request(it) => (Some(&it.id), Some(&it.method), it.params.as_ref(), &it.extra),
            Self::Notification(it) => (None, Some(&it.method), it.params.as_ref(), &it.extra),
            Self::Response(it) => (it.id.as_ref(), None, None, &it.extra),
        };
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("jsonrpc", "2.0")?;
        if let Some(id) = id {
            map.serialize_entry("id", id)?;
        }
        if let Some(method) = method {
            map.serialize_entry("method", method)?;
        }
        if let Some(params) = params {
            map.serialize_entry("params", params)?;
        }
        if let Self::Response(response) = self {
            match &response.outcome {
                Ok(result) => map.serialize_entry("result", result)?,
                Err(error) => map.serialize_entry("error", error)?,
            }
        }
        for (key, value) in extra {
            map.serialize_entry(key, value)?;
        }
        map.end()
    }
}
