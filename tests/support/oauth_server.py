"""An SDK server that is its own authorization server, and takes only tokens made for it: PORT."""

import secrets
import sys
import time

from mcp.server.auth import provider
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken

from tests.support.shaped_tools import hits


class Issuer:
    """Approves everyone. A token is for the resource that was asked for."""

    def __init__(self):
        self.known = {}

    async def register_client(self, client_info):
        self.known[client_info.client_id] = client_info

    async def get_client(self, client_id):
        return self.known.get(client_id)

    async def authorize(self, client, params):
        code = secrets.token_hex()
        fields = params.model_dump() | {"scopes": [], "expires_at": time.time() + 600}
        self.known[code] = provider.AuthorizationCode(
            code=code, client_id=client.client_id, **fields
        )
        return provider.construct_redirect_uri(
            str(params.redirect_uri), code=code, state=params.state
        )

    async def load_authorization_code(self, client, authorization_code):
        return self.known.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        token = secrets.token_hex()
        self.known[token] = provider.AccessToken(
            token=token,
            client_id=client.client_id,
            scopes=[],
            resource=authorization_code.resource,
            subject="ada",
        )
        return OAuthToken(access_token=token)

    async def load_access_token(self, token):
        return self.known.get(token)


def build(port, **options):
    settings = AuthSettings(
        issuer_url=f"http://127.0.0.1:{port}",
        resource_server_url=f"http://127.0.0.1:{port}/mcp",
        validate_token_resource=True,
        client_registration_options=ClientRegistrationOptions(enabled=True),
    )
    server = MCPServer(
        "private", auth_server_provider=Issuer(), auth=settings, log_level="CRITICAL", **options
    )
    server.tool(name="search")(lambda: hits())
    return server


if __name__ == "__main__":
    build(sys.argv[1]).run("streamable-http", port=int(sys.argv[1]))
