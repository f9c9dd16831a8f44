import pytest
import torch
from support import TINY, carry_out, identical, impala, plan, weights
from torch.distributions import Categorical, kl_divergence

import harness
from harness.execute import runner
from harness.learn.augment.applying import Augmentation, load_augmentations
from harness.learn.distil.distiller import Distiller, policy_and_value_gap, policy_gap
from harness.learn.runtime.optimiser import Adam, Flat
from harness.stages.specs import Component


def test_the_loss_is_the_teachers_kl_plus_the_squared_value_error():
    teacher, student = (
        torch.cat([torch.randn(5, 15).log_softmax(1), torch.randn(5, 1)], 1) for _ in range(2)
    )
    divergence = kl_divergence(Categorical(logits=teacher[:, :15]), Categorical(logits=student[:, :15]))
    assert torch.allclose(policy_gap(teacher, student), divergence, atol=1e-5)
    expected = divergence + (teacher[:, 15] - student[:, 15]) ** 2
    assert torch.allclose(policy_and_value_gap(teacher, student), expected, atol=1e-5)


def test_an_epoch_shows_each_view_once_with_its_clean_target(backend):
    weight, seen = torch.nn.Parameter(torch.zeros(1)), []

    def gap(targets, outputs):
        seen.extend(zip(targets.flatten().tolist(), outputs.flatten().tolist(), strict=True))
        return outputs[:, 0] * weight

    def noise(offset):
        return Augmentation(
            "noise", lambda frames, keys, _: frames + offset + harness.Rng(keys).uniform(shape=(1, 1, 1))
        )

    def epoch(view_key, order_key):
        seen.clear()
        distiller.train(view_key, order_key)
        return list(seen)

    frames = torch.arange(10.0).view(10, 1, 1, 1)
    distiller = Distiller(backend, lambda x: x.view(-1, 1), gap, Adam(Flat([weight]), 1.0), batch=4)
    distiller.teach(frames, frames.view(10, 1), [None, noise(100), noise(200)])
    first, reshuffled, redrawn = epoch(0, 0), epoch(0, 1), epoch(10**6, 0)
    assert sorted((target, int(view)) for target, view in first) == [
        (n, n + k) for n in range(10) for k in (0, 100, 200)
    ]
    assert first != reshuffled and sorted(first) == sorted(reshuffled) != sorted(redrawn)


def test_da_keeps_the_teacher_on_clean_frames_and_closes_the_gap_on_augmented_ones(store, backend):
    frames = torch.from_numpy(harness.make_env("maze", num_envs=48).reset()[0])
    net = impala(backend)
    net.policy.weight.data *= 400  # a teacher with opinions
    [augment] = load_augmentations([Component("random_conv", {})], store, backend)
    distiller = Distiller(
        backend, net.packed, policy_and_value_gap, Adam(Flat(net.parameters()), 2e-4), batch=32
    )
    targets, unseen = distiller.predict(frames), augment(frames, harness.Rng.seeded(99, len(frames)))
    before = policy_gap(targets, distiller.predict(unseen)).mean()
    distiller.teach(frames, targets, [None, augment])
    for epoch in range(20):
        distiller.train(epoch * 1000, epoch)
    clean, augmented = (policy_gap(targets, distiller.predict(view)).mean() for view in (frames, unseen))
    assert augmented < before / 4 and clean < before / 10, (before, clean, augmented)


def test_exda_has_the_papers_schedule(store, backend):
    segment = plan("method=exda", "augmentation=crop")[0].segments[-1]
    assert (segment.spec.batch, segment.stride, segment.end) == (120, 8192, 245_760)
    assert plan("method=exda", "augmentation=crop", "exda.minibatches=4096")[0].segments[-1] == segment
    [run] = plan(*TINY, "method=exda", "augmentation=crop", "exda.epochs=9")
    carry_out([run], store, backend)
    rates = [record["lr"] for record in store.stage(run.stages[-1].name).metrics()]
    assert rates == pytest.approx([1e-3] * 3 + [2e-3 / 3] * 3 + [1e-3 / 3] * 3)


def test_the_ablations_of_exda(store, backend):
    methods = "method=[ppo,exda,exda_value,exda_reinit]"
    runs = plan(*TINY, methods, "augmentation=crop", "exda.teacher_steps=100%", "exda.lr=1e-5")
    carry_out(runs, store, backend)
    teacher, plain, with_value, fresh = (weights(run, store) for run in runs)
    assert plain["value.weight"].equal(teacher["value.weight"]) and not identical(plain, teacher)
    assert not with_value["value.weight"].equal(teacher["value.weight"])
    distances = [(student["linear.weight"] - teacher["linear.weight"]).norm() for student in (plain, fresh)]
    assert distances[1] > 100 * distances[0]

    student = runner.build(runs[3].stages[-1], store, backend)  # its targets are still the teacher's
    student.fork({"weights": teacher})
    student.agent.net.load_state_dict(teacher)
    assert torch.allclose(
        student.distiller._targets, student.distiller.predict(student.distiller._frames), atol=1e-4
    )
