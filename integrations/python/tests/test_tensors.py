"""Gradients, tracing and torchvision's typed tensors: the right values, or an exception."""

import jax
import pytest
import torch
from numpy.testing import assert_array_equal
from torch._subclasses import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torchvision import tv_tensors

from cuframe import Filter, Frame, Preprocess

prepare, flip = Preprocess(8), Filter("hflip")

PICTURE = torch.linspace(0, 1, 3 * 20 * 30).reshape(3, 20, 30)

# Each way that a picture can be given.
CALLS = {
    "alone": lambda picture: prepare(picture),
    "in a list": lambda picture: prepare([PICTURE, picture]),
    "in a Frame": lambda picture: prepare([PICTURE, Frame(picture, "rgbpf32")]),
    "in a batch": lambda picture: prepare(picture[None]),
    "to a Filter": lambda picture: flip(picture),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@each_call
def test_a_picture_that_needs_a_gradient_is_refused_unless_none_is_recorded(call):
    learned = PICTURE.clone().requires_grad_()
    with pytest.raises(ValueError, match="^(images|frame).*: it needs a gradient"):
        call(learned)
    with forward_ad.dual_level(), pytest.raises(ValueError, match="it needs a gradient"):
        call(forward_ad.make_dual(PICTURE, PICTURE))
    for mode in torch.no_grad, torch.inference_mode:
        with mode():
            assert_array_equal(call(learned), call(PICTURE))


def test_boxes_and_out_that_need_a_gradient_are_refused():
    boxes = torch.tensor([[0.0, 1, 2, 9, 9]], requires_grad=True)
    with pytest.raises(ValueError, match="boxes: it needs a gradient"):
        prepare(PICTURE, boxes)
    with pytest.raises(ValueError, match="out: it needs a gradient"):
        prepare(PICTURE, out=torch.zeros(1, 3, 8, 8, requires_grad=True))
    with torch.no_grad():
        assert_array_equal(prepare(PICTURE, boxes), prepare(PICTURE, boxes.tolist()))


def test_to_source_passes_a_gradient_on():
    found = torch.tensor([1.0, 2, 3, 4], requires_grad=True)
    prepare.to_source(found, (16, 32)).sum().backward()
    assert found.grad.tolist() == [4, 2, 4, 2]


@pytest.mark.parametrize(
    ("picture", "message"),
    [
        (PICTURE.clone().requires_grad_(), "needs a gradient"),
        (tv_tensors.Mask(PICTURE), "a Mask holds labels"),
    ],
    ids=["gradient", "mask"],
)
@pytest.mark.parametrize("fullgraph", [False, True])
def test_torch_compile_refuses_them_too(picture, message, fullgraph):
    torch.compiler.reset()
    with pytest.raises((ValueError, TypeError, RuntimeError), match=message):
        torch.compile(lambda given: prepare(given) + 1, fullgraph=fullgraph, backend="aot_eager")(picture)


def test_torch_compile_takes_torchvisions_images():
    compiled = torch.compile(lambda given: prepare(given) + 1, fullgraph=True, backend="eager")
    for given in tv_tensors.Image(PICTURE), [tv_tensors.Image(PICTURE)], tv_tensors.Video(PICTURE[None]):
        assert_array_equal(compiled(given), prepare(PICTURE) + 1)


def test_torch_compile_takes_a_parameter_under_no_grad():
    def model(picture):
        with torch.no_grad():
            batch = prepare(picture)
        return batch * picture.sum()

    learned = PICTURE.clone().requires_grad_()
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    assert_array_equal(compiled(learned).detach(), model(PICTURE))


def test_torch_export_records_the_work():
    class Model(torch.nn.Module):
        def forward(self, picture):
            return prepare(picture)

    exported = torch.export.export(Model(), (PICTURE,)).module()
    assert_array_equal(exported(PICTURE / 2), prepare(PICTURE / 2))
    with pytest.raises(ValueError, match="it needs a gradient"):
        exported(PICTURE.clone().requires_grad_())


@each_call
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize(
    "trace",
    [lambda call: torch.jit.trace(call, PICTURE, check_trace=False), lambda call: make_fx(call)(PICTURE)],
    ids=["jit.trace", "make_fx"],
)
def test_a_trace_that_would_leave_the_work_out_is_refused(call, trace):
    with pytest.raises(RuntimeError, match="PyTorch is tracing it"):
        trace(call)


def test_symbolic_tracing_is_refused():
    for call in CALLS["alone"], CALLS["in a list"], CALLS["to a Filter"]:
        with pytest.raises(RuntimeError, match="PyTorch is tracing it"):
            torch.fx.symbolic_trace(call)


@pytest.mark.filterwarnings("ignore:Accessing the data pointer")
def test_a_tensor_with_no_memory_is_refused():
    fake = FakeTensorMode().from_tensor(PICTURE)
    with pytest.raises((ValueError, RuntimeError), match=r"^images\[0\]: "):
        prepare(fake)


@pytest.mark.parametrize("transform", [jax.jit, jax.grad, jax.vmap])
@pytest.mark.parametrize("call", [prepare, flip], ids=["Preprocess", "Filter"])
def test_jaxs_transforms_are_refused(transform, call):
    with pytest.raises(TypeError, match="JAX is tracing it"):
        transform(lambda picture: call(picture).sum())(jax.numpy.ones((3, 20, 30)))


def test_masks_and_boxes_are_not_pictures():
    masks = tv_tensors.Mask(torch.zeros(3, 20, 30, dtype=torch.uint8))
    for call in prepare, flip, lambda given: prepare([PICTURE, Frame(given)]):
        with pytest.raises(TypeError, match="a Mask holds labels"):
            call(masks)
        with pytest.raises(TypeError, match="BoundingBoxes are not a picture"):
            call(tv_tensors.BoundingBoxes(torch.ones(5, 4), format="XYXY", canvas_size=(9, 9)))
        with pytest.raises(TypeError, match="KeyPoints are not a picture"):
            call(tv_tensors.KeyPoints(torch.ones(5, 2), canvas_size=(9, 9)))
    with pytest.raises(TypeError, match="a Mask holds labels"):
        prepare(tv_tensors.Mask(masks[None]))
    assert_array_equal(prepare(tv_tensors.Image(PICTURE)), prepare(PICTURE))


def test_typed_boxes_are_not_misread():
    def typed(row, format):
        return tv_tensors.BoundingBoxes([row], format=format, canvas_size=(8, 8))

    # A rotated box has five numbers too.
    with pytest.raises(TypeError, match="boxes: BoundingBoxes"):
        prepare(PICTURE, boxes=typed([0.0, 1, 5, 6, 30], "XYWHR"))
    for format in "XYWH", "CXCYWH":
        with pytest.raises(ValueError, match=f"found: its format is {format}"):
            prepare.to_source(typed([1, 2, 3, 4], format), (16, 32))
    mapped = prepare.to_source(typed([1, 2, 3, 4], "XYXY"), (16, 32))
    # Their canvas would be the batch's, which is no longer true.
    assert (type(mapped), mapped.tolist()) == (torch.Tensor, [[4, 4, 12, 8]])
