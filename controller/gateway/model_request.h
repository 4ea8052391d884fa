#pragma once

#include "controller/gateway/api.h"
#include "controller/gateway/base_url.h"
#include "controller/gateway/endpoint.h"
#include "controller/gateway/http.h"

namespace transom {

// A request to `api` at the endpoint's `url`, with its key and headers but no body yet. `endpoint`
// outlives it.
HttpRequest AddressModelRequest(const Endpoint& endpoint, const BaseUrl& url, const Api& api);

}  // namespace transom
