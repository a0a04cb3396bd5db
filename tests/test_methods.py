"""Each method's step against one written out by hand: plain formulas, a pass a stream, explicit updates."""

import copy
import importlib
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from c2a.config.methods import Methods
from c2a.config.phases import Plan
from c2a.config.sections import Model, Optimiser
from c2a.data.masks import PADDING, VOID
from c2a.data.streams import Batch
from c2a.methods import self_training
from c2a.methods.base import Context
from c2a.methods.fda import restyle
from c2a.methods.losses import cross_entropy
from c2a.models.network import Network
from c2a.training.loop import Trainer
from tests.settings import RESNET

SIDE, STEPS, STEP = 32, 10, 4
RATES = Optimiser(name="sgd", lr=0.1, head_lr=0.5, weight_decay=0.01, warmup=0)
DISJOINT = {"source": list("abcd"), "target": list("xyz")}
SHARED = {"source": list("xyz"), "target": list("xyz")}


def build(name, classes, phase=-1, model=RESNET, **settings):
    own = type(getattr(Methods(), name))(**settings)
    phase = own.phases(Plan(STEPS, STEPS, has_source=True, has_bridge=settings.get("lambda_adv") != 0))[phase]
    network = Network(Model(**model), classes)
    for head in network.heads.parameters():
        torch.nn.init.normal_(head, std=0.8)  # so that predictions are far from uniform
    rng = np.random.default_rng(0)
    shapes = {"weight": (6, network.width), "bias": (6,), "centres": (4, 6)}
    centres = {key: rng.normal(size=shape).astype(np.float32) for key, shape in shapes.items()}
    pixels = {"labelled": np.array([70, 25, 5]), "source": np.arange(1, len(classes["source"]) + 1)}
    module, _, kind = phase.objective.partition(".")
    objective = getattr(importlib.import_module(f"c2a.methods.{module}"), kind or "Objective")
    method = objective(network, Context(phase.settings, STEPS, pixels, centres))
    return method, {role: batch(role, classes) for role in phase.streams}


def batch(role, classes):
    count = len(classes["source" if role == "source" else "target"])
    masks = torch.randint(count + 1, (2, 4, 4)).repeat_interleave(8, 1).repeat_interleave(8, 2)
    masks[(masks == count) | (role not in ("source", "labelled"))] = VOID
    masks[0, :, -8:] = PADDING
    return Batch(torch.randint(256, (2, 3, SIDE, SIDE), dtype=torch.uint8), masks.byte())


def assert_same_step(method, batches, by_hand, extra_rates=()):
    """`by_hand` gives the segmenter's loss and the discriminator's."""
    twin = copy.deepcopy(method)
    torch.manual_seed(1)
    wanted = by_hand(twin, batches)
    torch.manual_seed(1)
    losses = Trainer(method, RATES, "float32", torch.device("cpu")).step(batches, STEP)
    assert sum(losses.segmenter.values()).item() == pytest.approx(wanted[0].item(), rel=1e-4)
    if wanted[1] is not None:
        assert sum(losses.discriminator.values()).item() == pytest.approx(wanted[1].item(), rel=1e-4)
    decay, after = (1 - STEP / STEPS) ** 0.9, dict(method.named_parameters())
    rates = {"network.encoder": RATES.lr, "network": RATES.head_lr, **dict(extra_rates)}
    for name, before in twin.named_parameters():
        if not before.requires_grad:
            continue
        is_discriminator, moved = name.startswith("discriminator"), (before - after[name]).detach()
        (gradient,) = torch.autograd.grad(
            wanted[is_discriminator], before, retain_graph=True, allow_unused=True
        )
        if gradient is None:
            assert not moved.any(), name
        elif is_discriminator:  # Adam's first step is the rate times the gradient's sign
            clear = gradient.abs() > 1e-5
            expected = decay * method.discriminator_lr * gradient.sign()
            torch.testing.assert_close(moved[clear], expected[clear], rtol=0.02, atol=0, msg=name)
        else:
            rate = rates[max(filter(name.startswith, rates), key=len)]
            expected = decay * rate * (gradient + (name != "centres") * RATES.weight_decay * before.detach())
            torch.testing.assert_close(
                moved, expected, rtol=0, atol=2e-3 * expected.abs().max() + 2e-7, msg=name
            )


def encoded(method, images):
    return method.network.neck(method.network.encoder(images))


def predicted(network, features, head="target"):
    return F.interpolate(network.head(head)(features), (SIDE, SIDE), mode="bilinear")


def logits(method, batch, head="target"):
    return predicted(method.network, encoded(method, batch.inputs), head)


def p_true(z, masks):
    """One on pixels without a label."""
    known = masks < PADDING
    return torch.where(known, z.softmax(1).gather(1, (masks.long() * known)[:, None])[:, 0], 1)


def ce(z, masks):
    return -p_true(z, masks)[masks < PADDING].log().mean()


def joint(method, batches):
    source, labelled = batches["source"], batches["labelled"]
    return ce(logits(method, source, "source"), source.masks) + ce(logits(method, labelled), labelled.masks)


def bce(domain_logits, truth):
    return F.binary_cross_entropy_with_logits(domain_logits, torch.full_like(domain_logits, truth))


def entropy(z):
    return torch.distributions.Categorical(logits=z).entropy()


def cells(maps, batch):
    """The cells that are no padding, and their labels."""
    masks = batch.masks[:, 4::8, 4::8]
    return maps.permute(0, 2, 3, 1)[masks != PADDING], masks[masks != PADDING].long()


def pixadv(z, masks, domain_logits):
    balance = torch.zeros(masks.shape)
    for image, mask in zip(balance, masks, strict=True):
        for label in mask.unique():
            image[mask == label] = 1 - (mask == label).float().mean()
    return (-p_true(z, masks).detach().log() * balance * torch.log1p(domain_logits[:, 0].exp())).mean()


def focal(z, masks):
    p = p_true(z, masks)[masks < PADDING]
    return (-((1 - p) ** 2) * p.log()).mean()


def restyled(source, target, band):
    spectrum, style = (np.fft.fftshift(np.fft.fft2(each.numpy()), axes=(2, 3)) for each in (source, target))
    reach = math.floor(band * min(source.shape[2:]))
    low = (..., *(slice(side // 2 - reach, side // 2 + reach + 1) for side in source.shape[2:]))
    spectrum[low] = np.abs(style[low]) * np.exp(1j * np.angle(spectrum[low]))
    return torch.tensor(np.fft.ifft2(np.fft.ifftshift(spectrum, axes=(2, 3))).real).float()


def test_cross_entropy_is_zero_without_labels():
    z = torch.randn(1, 3, 4, 4, requires_grad=True)
    loss = cross_entropy(z, torch.full((1, 4, 4), VOID))
    loss.backward()
    assert loss == 0 and not z.grad.any()


def test_joint():
    assert_same_step(*build("joint", DISJOINT), lambda method, batches: (joint(method, batches), None))


@pytest.mark.parametrize(
    ("lambda_adv", "weights", "varied"),
    [(0.5, (1, 1), False), (0, (1, 0), False), (0, (0, 30), False), (0, (1, 30), True)],
)
def test_c2a(lambda_adv, weights, varied):
    def by_hand(method, batches):
        roles = ["bridge" if lambda_adv else "source", "unlabelled"]
        v = torch.cat(
            [cells(method.projection(encoded(method, batches[r].inputs)), batches[r])[0] for r in roles]
        )
        p = (F.cosine_similarity(v[:, None], method.centres[None], dim=2) / 0.5).softmax(1)
        q = (p**2 / (p.mean(0) + varied * 3 * earlier)).detach()
        q = q / q.sum(1, keepdim=True)
        clustering = (
            weights[0] * -p.max(1).values.log().mean() + weights[1] * (q * (q / p).log()).sum(1).mean()
        )
        loss = joint(method, batches) + (2 / (1 + math.exp(-10 * STEP / STEPS)) - 1) * clustering
        if not lambda_adv:
            return loss, None
        source, bridge = (logits(method, batches[role], "source").softmax(1) for role in ("source", "bridge"))
        discriminator = method.discriminator
        discriminator_loss = (discriminator(source.detach()) ** 2).mean() + (
            (discriminator(bridge.detach()) - 1) ** 2
        ).mean()
        return loss + lambda_adv * (discriminator(bridge) ** 2).mean(), discriminator_loss

    settings = {
        "temperature": 0.5,
        "lambda_adv": lambda_adv,
        "cluster_weight": weights[0],
        "kl_weight": weights[1],
    }
    settings |= {"frequency_momentum": 0.75, "projection_rate": 0.5} if varied else {}
    method, batches = build("c2a", DISJOINT, **settings)
    method.frequency.copy_(earlier := torch.tensor([0.1, 0.2, 0.3, 0.4]))
    if not lambda_adv:
        method.discriminator = None
    assert_same_step(
        method, batches, by_hand, {"projection": RATES.lr / (1 + varied), "centres": RATES.lr / 10}
    )


@pytest.mark.parametrize("classes", [DISJOINT, SHARED])
def test_adaptseg(classes):
    def by_hand(method, batches):
        source, target = (encoded(method, batches[role].inputs) for role in ("source", "unlabelled"))
        if classes is SHARED:
            source, target = (predicted(method.network, each).softmax(1) for each in (source, target))
        discriminator = method.discriminator
        discriminator_loss = bce(discriminator(source.detach()), 0) + bce(discriminator(target.detach()), 1)
        return joint(method, batches) + 5 * bce(discriminator(target), 0), discriminator_loss

    assert_same_step(*build("adaptseg", classes, lambda_adv=5), by_hand)


def test_let():
    def by_hand(method, batches):
        found = {
            role: cells(method.embedding(encoded(method, each.inputs)), each)
            for role, each in batches.items()
        }
        units = {}
        for role, head in (("source", "source"), ("labelled", "target")):
            (v, labels), means = found[role], method.means(head).clone()
            for label in set(labels.tolist()) - {VOID}:
                now = v[labels == label].detach().mean(0)
                means[label] = 0.9 * means[label] + 0.1 * now if means[label].any() else now
            units[head] = F.normalize(means[means.any(1)], dim=1)
        assert len(units["source"]) == 3
        unlabelled, (v, labels) = found["unlabelled"][0], found["labelled"]
        extra = (
            entropy(unlabelled @ units["source"].T / 2).mean()
            + entropy(unlabelled @ units["target"].T).mean()
        )
        return joint(method, batches) + 0.1 * (
            extra + F.cross_entropy(v @ units["target"].T, labels, ignore_index=VOID)
        ), None

    method, batches = build("let", DISJOINT)
    method.means("target")[0].normal_()
    batches["source"].masks[batches["source"].masks == 3] = 0  # a class that has never been seen
    assert_same_step(method, batches, by_hand, {"embedding": RATES.head_lr})


def test_univseg():
    def by_hand(method, batches):
        loss = joint(method, batches)
        for role in ("unlabelled", "unlabelled_source"):
            v, _ = cells(method.embedding(encoded(method, batches[role].inputs)), batches[role])
            loss = loss + sum(
                entropy(v @ F.normalize(method.means(head), dim=1).T).mean() for head in DISJOINT
            )
        return loss, None

    method, batches = build("univseg", DISJOINT)
    for head in DISJOINT:
        method.means(head).normal_()
    assert_same_step(method, batches, by_hand, {"embedding": RATES.head_lr})


@pytest.mark.parametrize(
    ("semi_start", "threshold", "learns"), [(0.25, 0.2, True), (0.5, 0.2, False), (0.25, 0.9, False)]
)
def test_advsemiseg(semi_start, threshold, learns):
    def by_hand(method, batches):
        def discriminator(maps):
            return F.interpolate(method.discriminator(maps), (SIDE, SIDE), mode="bilinear")[:, 0]

        masks, shown = batches["labelled"].masks, batches["unlabelled"].masks != PADDING
        z, unlabelled, known = (
            logits(method, batches["labelled"]),
            logits(method, batches["unlabelled"]),
            masks < PADDING,
        )
        loss = (
            ce(z, masks)
            + 2 * bce(discriminator(z.softmax(1))[known], 1)
            + 3 * bce(discriminator(unlabelled.softmax(1))[shown], 1)
        )
        if learns:
            loss = loss + 0.1 * ce(unlabelled, torch.where(shown, unlabelled.argmax(1), VOID))
        truth = F.one_hot(masks.long(), 256)[..., :3].permute(0, 3, 1, 2).float()
        return loss, bce(discriminator(truth)[known], 1) + bce(discriminator(z.detach().softmax(1))[known], 0)

    settings = {"lambda_adv": 2, "lambda_unlabelled": 3, "semi_start": semi_start, "threshold": threshold}
    assert_same_step(*build("advsemiseg", SHARED, **settings), by_hand)


@pytest.mark.parametrize("size", [(32, 32), (21, 35), (40, 27)])
def test_restyling_swaps_the_low_amplitudes(size):
    source, target = torch.randint(256, (2, 2, 3, *size), dtype=torch.uint8)
    torch.testing.assert_close(restyle(source, target, 0.1), restyled(source, target, 0.1), atol=1e-2, rtol=0)


def test_fda():
    def by_hand(method, batches):
        source, labelled = batches["source"], batches["labelled"]
        styled = Batch(restyled(source.inputs, labelled.inputs, 0.1), source.masks)
        h = entropy(logits(method, labelled).permute(0, 2, 3, 1))[labelled.masks != PADDING] / math.log(3)
        return joint(method, batches | {"source": styled}) + 2 * ((h**2 + 1e-8) ** 2).mean(), None

    assert_same_step(*build("fda", SHARED, band=0.1, entropy_weight=2), by_hand)


def test_naae():
    def by_hand(method, batches):
        source, target, masks = (
            logits(method, batches["source"]),
            logits(method, batches["labelled"]),
            batches["source"].masks,
        )
        discriminator_loss, weights = 0, 0
        for discriminator in method.discriminator.values():
            on_source = discriminator(source.detach().softmax(1))
            discriminator_loss = (
                discriminator_loss + bce(on_source, 0) + bce(discriminator(target.detach().softmax(1)), 1)
            )
            weights = (
                weights + F.interpolate(on_source.detach().sigmoid(), (SIDE, SIDE), mode="bilinear")[:, 0]
            )
        weights, losses = weights[masks < PADDING], -p_true(source, masks)[masks < PADDING].log()
        return (weights / weights.mean() * losses).mean() + ce(
            target, batches["labelled"].masks
        ), discriminator_loss

    method, batches = build("naae", SHARED)
    method.discriminator["pixel"][-1].weight.data *= 100  # so that the weights vary
    assert_same_step(method, batches, by_hand)


def test_pixda_alignment():
    def by_hand(method, batches):
        labelled, masks = batches["labelled"], batches["source"].masks
        source = logits(method, Batch(restyled(batches["source"].inputs, labelled.inputs, 0.01), masks))
        target, discriminators = logits(method, labelled), method.discriminator
        adversarial = pixadv(target, labelled.masks, discriminators["pixel"](target.softmax(1)))
        discriminator_loss = sum(
            bce(discriminator(source.detach().softmax(1)), 0)
            + bce(discriminator(target.detach().softmax(1)), 1)
            for discriminator in discriminators.values()
        )
        return focal(source, masks) + focal(target, labelled.masks) + 5 * adversarial, discriminator_loss

    assert_same_step(*build("pixda", SHARED, 1, lambda_adv=5, discriminator_lr=1e-3), by_hand)


def test_pixda_distillation():
    def by_hand(method, batches):
        labelled = batches["labelled"]
        z, taught = (
            logits(method, labelled),
            predicted(method.teacher, method.teacher.encoder(labelled.inputs)),
        )
        terms = (-(taught / 2).softmax(1) * z.softmax(1).log()).permute(0, 2, 3, 1)
        return focal(z, labelled.masks) + 0.5 * terms[labelled.masks != PADDING].mean(), None

    assert_same_step(*build("pixda", SHARED), by_hand)


@pytest.mark.parametrize(("rounds", "adversarial"), [(0, "pixadv"), (1, "bce"), (1, "pixadv")])
def test_pixadv_uda(rounds, adversarial):
    def by_hand(method, batches):
        source, target = logits(method, batches["source"]), logits(method, batches["unlabelled"])
        discriminator, guesses = method.discriminator, batches["unlabelled"].masks
        domain_logits = discriminator(target.softmax(1))
        term = (
            pixadv(target, guesses, domain_logits)
            if rounds and adversarial == "pixadv"
            else bce(domain_logits, 0)
        )
        loss = ce(source, batches["source"].masks) + 5 * term + (ce(target, guesses) if rounds else 0)
        return loss, bce(discriminator(source.detach().softmax(1)), 0) + bce(
            discriminator(target.detach().softmax(1)), 1
        )

    settings = {"rounds": rounds, "adversarial": adversarial, "lambda_adv": 5, "discriminator_lr": 1e-3}
    method, batches = build("pixadv_uda", SHARED, **settings)
    if rounds:
        batches["unlabelled"] = batch("labelled", SHARED)
    assert_same_step(method, batches, by_hand)


def taught(method, images):
    teacher = method.teacher
    return predicted(teacher, teacher.neck(teacher.encoder(images))).softmax(1).max(1)


def test_self_training(monkeypatch):
    box = torch.zeros(2, SIDE, SIDE, dtype=torch.bool)
    box[0, :16, 12:] = True
    monkeypatch.setattr(self_training, "cutmix_boxes", lambda *_: box)
    monkeypatch.setattr(self_training, "DISTORT", lambda image: 255 - image)

    def by_hand(method, batches):
        def mixed(values):
            values = values.clone()
            values[0, ..., :16, 12:] = values[1, ..., :16, 12:]
            return values

        weak, loss = (
            batches["unlabelled"],
            ce(logits(method, batches["labelled"]), batches["labelled"].masks) / 2,
        )
        confidence, guesses = map(mixed, taught(method, weak.inputs))
        assert 0 < (confidence >= threshold).float().mean() < 1
        maps = method.network.encoder(mixed(255 - weak.inputs))
        first, second = self_training.complementary_masks(2, maps.shape[1]).chunk(2)
        assert (first + second == 2).all() and (first == 0).any()
        for kept in (first, second):
            losses = -p_true(predicted(method.network, maps * kept), guesses).log() * (
                confidence >= threshold
            )
            loss = loss + losses[mixed(weak.masks) != PADDING].mean() / 4
        return loss, None

    method, batches = build("self_training", SHARED)
    for weights in method.teacher.heads.parameters():
        weights.data /= 10
    threshold = taught(method, batches["unlabelled"].inputs)[0].mean().item()
    method.settings = method.settings.model_copy(update={"confidence": threshold})
    assert_same_step(method, batches, by_hand)
