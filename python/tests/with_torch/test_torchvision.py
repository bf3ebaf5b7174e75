import pickle

import pytest
import torch
from batchwell.torch import DataLoader, from_torchvision
from torch.utils import data
from torchvision import datasets, transforms
from torchvision.transforms import v2

NORMAL = {"mean": [0.4, 0.5, 0.6], "std": [0.5, 0.5, 1.0]}


def twin(pictures, *steps):
    return from_torchvision(datasets.ImageFolder(pictures, transforms.Compose(steps)))


@pytest.mark.parametrize(
    "steps",
    [
        [transforms.Resize(36), transforms.CenterCrop(32), transforms.ToTensor()],
        [transforms.Resize((20, 30)), transforms.ToTensor(), transforms.Normalize(**NORMAL)],
        [transforms.Resize((20, 20)), transforms.Grayscale(), transforms.ToTensor()],
        [
            v2.Resize((9, 9)),
            v2.Pad(3, fill=(255, 0, 0)),
            v2.RandomVerticalFlip(1),
            v2.PILToTensor(),
        ],
        [transforms.Resize((9, 9)), transforms.ToTensor(), transforms.Pad(2, fill=0.5)],
        [v2.Resize((9, 9)), v2.Grayscale(), v2.RGB(), v2.PILToTensor()],
        [v2.ToImage(), v2.CenterCrop(99), v2.ToDtype(torch.float16, scale=True)],
    ],
)
def test_the_twin_gives_the_same_pictures_and_labels(pictures, steps):
    original = data.Subset(datasets.ImageFolder(pictures, transforms.Compose(steps)), [20, 3, 11])
    (theirs,) = data.DataLoader(original, 3)
    (ours,) = DataLoader(pickle.loads(pickle.dumps(from_torchvision(original))), 3)
    assert type(ours) is list and torch.equal(ours[1], theirs[1])
    level = 1 if ours[0].dtype == torch.uint8 else 1 / 255
    torch.testing.assert_close(ours[0], theirs[0], atol=4 * level, rtol=0)


@pytest.mark.parametrize("kit", [transforms, v2])
def test_the_usual_augmentations_have_twins(pictures, kit):
    source = twin(
        pictures,
        kit.RandomResizedCrop(24, scale=(0.5, 1)),
        kit.RandomCrop(24, padding=4),
        kit.RandomHorizontalFlip(),
        kit.RandomRotation(10),
        kit.RandomAffine(5, (0.1, 0.1), (0.9, 1.1), 3),
        kit.RandomApply([kit.ColorJitter(0.4, 0.4, 0.4, 0.1), kit.GaussianBlur(3)], 0.8),
        kit.RandomGrayscale(),
        kit.RandAugment(),
        kit.TrivialAugmentWide(),
        transforms.ToTensor(),
        kit.Normalize(**NORMAL),
        kit.RandomErasing(value="random"),
    )
    loader = DataLoader(source, 24)
    (first, _), (second, _) = *loader, *loader
    assert first.shape == (24, 3, 24, 24) and not torch.equal(first, second)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (transforms.RandomPerspective(), "RandomPerspective"),
        (lambda picture: picture, "<lambda> .your own."),
        (transforms.RandomRotation((0, 90)), "RandomRotation with a lopsided angle"),
        (transforms.RandomCrop(8, 2, padding_mode="reflect"), "RandomCrop with that padding_mode"),
    ],
)
def test_a_step_without_a_twin_is_named(pictures, step, words):
    with pytest.raises(ValueError, match=words):
        twin(pictures, transforms.Resize((8, 8)), step, transforms.ToTensor())


def test_a_tensor_that_is_resized_without_antialiasing_has_no_twin(pictures):
    with pytest.raises(ValueError, match="Resize with antialias=False"):
        twin(pictures, transforms.ToTensor(), transforms.Resize((8, 8), antialias=False))
