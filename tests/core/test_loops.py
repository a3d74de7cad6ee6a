"""What real training loops do to a weighting: mixed precision, validation, checkpoints and several processes."""

import copy
import io
import os
import subprocess
import sys

import pytest
import torch
import torch.distributed as dist
from torch import nn

import core

GRAM_METHODS = ["pareto-mtl", "epo"]
each_method = pytest.mark.parametrize("method", core.METHODS)


def make(method):
    return core.make_weighting(method, reference=20)


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(1, 16), nn.Tanh(), nn.Linear(16, 4))


def losses_of(model, x=None, scale=1.0):
    x = torch.linspace(-3, 3, 30).unsqueeze(1) if x is None else x
    return scale * (model(x).unsqueeze(2) - torch.cat([x.cos(), x.sin()], 1).unsqueeze(1)).square()


@pytest.mark.parametrize("scale", [1e-7, 1, 1e4])
@each_method
def test_float16_autocast_changes_no_weight(method, scale):
    model = network()
    exact = make(method).weights(losses_of(model, scale=scale), model.parameters()).mean(0)
    with torch.autocast("cpu", torch.float16):
        rough = make(method).weights(losses_of(model, scale=scale), model.parameters()).mean(0)
    torch.testing.assert_close(rough, exact, atol=0.03, rtol=0.03)


@pytest.mark.parametrize("function", [core.hypervolume, core.uncrowded_hypervolume, core.hypervolume_gradient])
def test_half_precision_does_not_overflow(function):
    losses = torch.rand(4, 6).half()
    torch.testing.assert_close(function(losses, 20), function(losses.float(), 20))


@each_method
def test_an_empty_batch_has_no_loss_and_no_gradient(method):
    model = network()
    loss = make(method)(losses_of(model, torch.empty(0, 1)), model.parameters())
    loss.backward()
    assert loss == 0
    assert not any(parameter.grad.any() for parameter in model.parameters())


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@each_method
def test_validation_needs_no_gradients_and_changes_nothing(method, mode):
    model, weighting = network(), make(method)
    with mode():
        assert weighting(losses_of(model), model.parameters()).isfinite()
    weighting(losses_of(model), model.parameters())
    trained, before = weighting.weights(losses_of(model), model.parameters()), copy.deepcopy(weighting.state_dict())
    with mode():
        torch.testing.assert_close(weighting.weights(losses_of(model), model.parameters()), trained)
        weighting(losses_of(model, scale=3).flip(1), model.parameters())
    torch.testing.assert_close(weighting.state_dict(), before)


@pytest.mark.parametrize("method", GRAM_METHODS)
def test_weights_can_be_asked_for_under_no_grad(method):
    model = network()
    losses = losses_of(model)
    with torch.no_grad():
        quiet = make(method).weights(losses, model.parameters())
    torch.testing.assert_close(quiet, make(method).weights(losses, model.parameters()))


@pytest.mark.parametrize("shape", [(6, 2), (6, 1, 2)])
def test_each_sample_may_have_its_own_drawn_preference(shape):
    weighting, losses = core.COSMOS(lambda_=0), torch.rand(6, 1, 2)
    drawn = weighting.draw(shape).view(6, 1, 2)
    torch.testing.assert_close(weighting(losses), (drawn * losses).sum() / 6)


def train(model, weighting, steps):
    optimizer = torch.optim.SGD(model.parameters(), 0.05)
    for _ in range(steps):
        optimizer.zero_grad()
        weighting(losses_of(model), model.parameters()).backward()
        optimizer.step()


@each_method
def test_a_resumed_loop_goes_on_exactly(method):
    model, weighting, file = network(), make(method), io.BytesIO()
    train(model, weighting, 30)
    torch.save(weighting.state_dict(), file)
    other_model, resumed = copy.deepcopy(model), make(method)
    resumed.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    for one, own in [(model, weighting), (other_model, resumed)]:
        one[2].weight.data = one[2].weight.data.flip(0)  # now every member is far from its place
        train(one, own, 3)
    torch.testing.assert_close(other_model.state_dict(), model.state_dict(), atol=0, rtol=0)


def test_tensors_move_with_the_module():
    assert core.HV(torch.ones(2)).to("meta").reference.is_meta
    assert core.EPO(torch.eye(2)).to(torch.float64).preferences.dtype == torch.float64


def one_rank(rank, port, sizes):
    model, x = network(), torch.linspace(-3, 3, sum(sizes)).unsqueeze(1)

    def results(inputs, wrapped):
        for method in ["hv-mean", *GRAM_METHODS]:
            yield make(method).weights(losses_of(wrapped, inputs), model.parameters())[0]
        outputs = model(inputs)  # gradients may also be taken at an activation
        yield make("epo").weights(losses_of(lambda _: outputs, inputs), [outputs])[0]
        weighting = make("hv")
        weighting(losses_of(model, inputs))
        yield weighting.running_means

    alone = list(results(x, model))
    dist.init_process_group("gloo", f"tcp://127.0.0.1:{port}", rank=rank, world_size=len(sizes))
    parallel = nn.parallel.DistributedDataParallel(model)
    torch.testing.assert_close(list(results(x.split(sizes)[rank], parallel)), alone, atol=1e-4, rtol=0)
    make("epo")(losses_of(parallel, x.split(sizes)[rank]), model.parameters()).backward()
    if rank == 0:  # it would wait for ever if this asked the other
        with torch.no_grad():
            make("hv-mean")(losses_of(model, x))
    dist.barrier()


def test_every_rank_gets_the_weights_of_one_process(free_port):
    port = str(free_port())
    ranks = [subprocess.Popen([sys.executable, __file__, rank, port]) for rank in "01"]
    try:
        assert [rank.wait(90) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()


if __name__ == "__main__":
    one_rank(*map(int, sys.argv[1:]), sizes=[7, 23])
    os._exit(0)  # gloo's threads can abort an ordinary exit


def test_mean_hv_weights_the_mean_whatever_the_batchs_size():
    means = torch.tensor([[0.1, 0.9], [0.4, 0.3], [0.8, 0.1]])
    losses = torch.stack([0.5 * means, 1.5 * means]).repeat(10, 1, 1)
    torch.testing.assert_close(core.MeanHV(2).weights(losses)[0], core.hv_weights(means, 2))
