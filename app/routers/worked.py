from fastapi import APIRouter, Request, Response

from headscope.app.engine import UsesEngine
from headscope.app.replies import reply
from headscope.app.routers.examples import body_example, example
from headscope.model.lessons import anatomy, depth, scaling, sinusoids, sizes, worked
from headscope.model.running.inputs import Input

router = APIRouter(tags=["worked examples"], prefix="/worked")

_EYE, _ROWS = [[1, 0], [0, 1]], [[1, 2], [0, 1]]


class DotProductRequest(worked.DotProductProblem):
    model_config = body_example(q=_ROWS, k=_EYE, v=_ROWS)


class LayerRequest(worked.LayerProblem):
    model_config = body_example(x=_ROWS, heads=[{"w_q": _EYE, "w_k": _ROWS, "w_v": _EYE}])


class AdditiveRequest(worked.AdditiveProblem):
    model_config = body_example(q=[[1]], k=_ROWS, w_q=[[1, -1]], w_k=_EYE, w=[1, 2])


class SinusoidRequest(sinusoids.SinusoidProblem):
    model_config = body_example(width=4, positions=[0, 1, 2])


class SizeRequest(sizes.SizeProblem):
    model_config = body_example(tokens=10, width=768, heads=12, layers=12)


class ScalingRequest(scaling.ScalingProblem):
    model_config = body_example(keys=8)


class AnatomyRequest(Input):
    model_config = example()


class FlowRequest(Input):
    model_config = example(model="tiny-encoder")


class DepthRequest(depth.DepthProblem):
    model_config = body_example(layers=12, residuals=False)


@router.post("/dot-product", response_model=worked.DotProductSteps)
async def dot_product(body: DotProductRequest, request: Request, engine: UsesEngine) -> Response:
    """Scaled dot-product attention on your own Q, K and V, with every step."""
    return await reply(request, engine.workers.run(lambda: worked.dot_product(body)))


@router.post("/layer", response_model=worked.LayerSteps)
async def layer(body: LayerRequest, request: Request, engine: UsesEngine) -> Response:
    """From embeddings through one or more heads and W_O to a classifier."""
    return await reply(request, engine.workers.run(lambda: worked.layer(body)))


@router.post("/additive", response_model=worked.AdditiveSteps)
async def additive(body: AdditiveRequest, request: Request, engine: UsesEngine) -> Response:
    """Additive attention, which scores a pair with w · tanh(q W_q + k W_k)."""
    return await reply(request, engine.workers.run(lambda: worked.additive(body)))


@router.post("/sinusoids", response_model=sinusoids.Sinusoids)
async def encodings(body: SinusoidRequest, request: Request, engine: UsesEngine) -> Response:
    """Sinusoidal positional encodings."""
    return await reply(request, engine.workers.run(lambda: sinusoids.sinusoids(body)))


@router.post("/dimensions", response_model=sizes.Sizes)
async def dimensions(body: SizeRequest, request: Request, engine: UsesEngine) -> Response:
    """The shapes inside a block, and the parameters of a stack of them."""
    return await reply(request, engine.workers.run(lambda: sizes.sizes(body)))


@router.post("/scaling", response_model=scaling.Scaling)
async def softmaxes(body: ScalingRequest, request: Request, engine: UsesEngine) -> Response:
    """Variance, saturation and gradient against the keys' width, with and without the square root."""
    return await reply(request, engine.workers.run(lambda: scaling.scaling(body)))


@router.post("/anatomy", response_model=anatomy.Anatomy)
async def real_shapes(body: AnatomyRequest, request: Request, engine: UsesEngine) -> Response:
    """A loaded model's own shapes, the place of its norms, and its parameter counts."""
    input = engine.complete(body)
    return await reply(request, engine.work(input.model, lambda model: anatomy.anatomy(model, input)))


@router.post("/flow", response_model=depth.Flow)
async def flow(body: FlowRequest, request: Request, engine: UsesEngine) -> Response:
    """A text's vectors after each part of each block of a built-in model."""
    input = engine.complete(body)
    return await reply(request, engine.work(input.model, lambda model: depth.flow(model, input)))


@router.post("/gradients", response_model=depth.Gradients)
async def gradients(body: DepthRequest, request: Request, engine: UsesEngine) -> Response:
    """How much gradient reaches each block of an untrained stack, with or without residuals and norms."""
    return await reply(request, engine.workers.run(lambda: depth.gradients(body)))
