"""How often a pretrained ResNet-18 gives the same class for our `eval` batches and torchvision's.

resnet_agreement.py PROGRAM FOLDER
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image, ImageOps
from torchvision import transforms

program, folder = sys.argv[1:]
with tempfile.TemporaryDirectory() as out:
    subprocess.run([program, "export", folder, "--out", out], check=True)
    ours = torch.from_numpy(np.load(Path(out) / "image.npy"))
steps = [transforms.Resize(256), transforms.CenterCrop(224), transforms.ToTensor()]
prepare = transforms.Compose(
    [*steps, transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])]
)
files = sorted(Path(folder).iterdir())
theirs = torch.stack(
    [prepare(ImageOps.exif_transpose(Image.open(f)).convert("RGB")) for f in files]
)
model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
with torch.no_grad():
    classes = [torch.cat([model(part).argmax(1) for part in x.split(50)]) for x in (ours, theirs)]
same = int((classes[0] == classes[1]).sum())
print(f"the same class for {same} of {len(files)} pictures")
sys.exit(0 if same >= 0.97 * len(files) > 0 else 1)
