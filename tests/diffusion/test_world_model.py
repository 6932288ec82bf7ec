import numpy as np
import pytest
import torch

from feint.core.frames import l2_norm
from feint.diffusion.sampling import ancestral_step, euler_step, noise_levels
from feint.training.collect import collect
from feint.training.world_model import next_frame_ssim


def test_noise_levels_are_those_of_the_authors_sampler():
    assert noise_levels(5, 0.002, 5) == pytest.approx([5, 1.377, 0.283, 0.0365, 0.002], rel=2e-3)


def test_an_euler_step_keeps_the_share_of_noise_that_is_still_due():
    assert euler_step(torch.tensor(5.0), torch.tensor(1.0), sigma=4, next_sigma=1).item() == 2


def test_the_denoiser_removes_nearly_all_noise(world, samples):
    noise = 0.05 * torch.randn_like(samples.frame)
    assert (l2_norm(world.denoise(samples.frame + noise, 0.05) - samples.frame) < 0.1 * l2_norm(noise)).all()


def test_the_autoencoder_tells_real_frames_from_rotated_ones(world, samples):
    real, rotated = (world.reconstruction_error(x) for x in (samples.frame, samples.frame.transpose(2, 3)))
    assert (rotated > 10 * real).all()


@pytest.mark.slow
def test_it_predicts_games_that_it_has_not_seen(pong, agent, world):
    rng = np.random.default_rng(7)
    assert next_frame_ssim(world, collect(pong, agent, 32 * 60, rng, torch.device("cpu")), rng) > 0.995


def test_the_ancestral_step_is_ddpms_posterior():
    kept, kept_before = 0.5, 0.8  # Ho et al.'s alpha bar, at this step and the next to be taken
    beta, clean, scaled, noise = 1 - kept / kept_before, torch.tensor(0.3), torch.tensor(-0.7), torch.tensor(1.1)
    mean = (kept_before**0.5 * beta * clean + (1 - beta) ** 0.5 * (1 - kept_before) * scaled) / (1 - kept)
    drawn = mean + (beta * (1 - kept_before) / (1 - kept)) ** 0.5 * noise
    ours = ancestral_step(scaled / kept**0.5, clean, 1.0, 0.5, noise)
    torch.testing.assert_close(ours * kept_before**0.5, drawn)
