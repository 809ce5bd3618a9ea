"""The routes."""

from importlib import metadata

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST

from halu_guard.schema import wire
from halu_guard.schema.report import ConversationReport, Report
from halu_guard.server import openapi
from halu_guard.server.access import require_access
from halu_guard.server.refusals import RefusalError, response_to
from halu_guard.server.service import Service


def create_app(service: Service) -> FastAPI:
    """Without FastAPI's pages of docs, which would load scripts from other sites."""
    app = FastAPI(
        title="halu-guard",
        version=metadata.version("halu-guard"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        # FastAPI's own spans and logs would hold a client's path and an exception's message.
        telemetry={"tracing": False, "logs": False},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={RefusalError: _refuse},
    )

    @app.get("/health")
    async def health() -> dict[str, str]:
        """The process answers. Its models may still be loading."""
        return {"status": "ok"}

    @app.get("/ready", responses={503: {"description": "The models are still loading."}})
    async def ready() -> Response:
        """The models are loaded."""
        if service.queue.is_ready:
            return JSONResponse({"status": "ready"})
        return JSONResponse({"status": "loading"}, 503)

    app.include_router(_private_routes(service))
    return app


def _private_routes(service: Service) -> APIRouter:
    # This only names the token in /openapi.json. `require_access` asks for it.
    routes = APIRouter(dependencies=[Depends(HTTPBearer(auto_error=False))])

    @routes.post(
        "/v1/check", response_model=Report, responses=openapi.REFUSALS, openapi_extra=openapi.CHECK
    )
    async def check(request: Request) -> Response:
        """Check one reply. Branch on `passed`."""
        return await service.check(request, service.jobs.check)

    @routes.post(
        "/v1/conversation",
        response_model=ConversationReport,
        responses=openapi.REFUSALS,
        openapi_extra=openapi.CONVERSATION,
    )
    async def check_conversation(request: Request) -> Response:
        """Check each assistant turn against those before it."""
        return await service.check(request, service.jobs.conversation)

    @routes.post(wire.CHECK, include_in_schema=False)
    async def check_parsed(request: Request) -> Response:
        return await service.check(request, service.jobs.parsed_check)

    @routes.post(wire.PREPARE, include_in_schema=False)
    async def prepare_parsed(request: Request) -> Response:
        return await service.prepare(request)

    @routes.get(wire.ABOUT)
    async def about(request: Request) -> wire.About:
        """The detector's name and threshold."""
        require_access(request.headers, service.token)
        return service.about

    @routes.get("/metrics", response_class=Response)
    async def metrics(request: Request) -> Response:
        """Figures for Prometheus."""
        require_access(request.headers, service.token)
        return Response(service.metrics.text(), media_type=CONTENT_TYPE_LATEST)

    return routes


async def _refuse(request: Request, error: Exception) -> Response:
    return response_to(error)
