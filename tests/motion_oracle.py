"""SparseMotion's objective in float64 NumPy, a frame at a time, from the model's variables."""

import numpy as np
from scipy.signal import correlate
from scipy.special import expit, logsumexp, softmax


def pooled(image, side):
    cell = len(image) // side
    return image.reshape(side, cell, side, cell, -1).mean(axis=(1, 3))


def moments(weights, image):
    """Mass, centre, spread, and the shape and colour."""
    side = len(weights)
    axis = np.linspace(-1, 1, 2 * side + 1)[1::2]
    points = np.array([(x, y) for y in axis for x in axis])
    weights = weights.ravel() / side**2
    mass = weights.sum() + 1e-6
    centre = weights @ points / mass
    (a, c), (_, b) = (points.T * weights) @ points / mass - np.outer(centre, centre)
    spread = a + b + 2 * (2 / side) ** 2 / 12
    colour = weights @ image.reshape(side**2, -1) / mass
    return mass, centre, spread, np.r_[np.log(spread), (a - b) / spread, 2 * c / spread, 3 * colour]


class Oracle:
    """`values` maps each variable's id to an array. Every draw of noise is `draw` of its shape."""

    def __init__(self, model, values, draw):
        self.model, self.values, self.draw = model, values, draw

    def __getitem__(self, variable):
        return self.values[id(variable)]

    def dense(self, layer, rows):
        return rows @ self[layer.kernel] + self[layer.bias]

    def perceptron(self, network, rows):
        hidden = rows
        for layer in network.hidden:
            hidden = self.dense(layer, hidden)
            hidden = hidden * expit(hidden)
        return self.dense(network.head, hidden) + self.dense(network.shortcut, rows)

    def part_shares(self, scene, seen):
        patches = seen.reshape(16, 2, 16, 2, -1)
        hidden = np.einsum("yixjc,ijcf->yxf", patches, self[scene.patches.kernel])
        hidden = np.pad(np.maximum(hidden + self[scene.patches.bias], 0), [(1, 1), (1, 1), (0, 0)])
        kernels = np.moveaxis(self[scene.part_logits.kernel], -1, 0)
        logits = np.dstack([correlate(hidden, kernel, "valid") for kernel in kernels])
        return softmax(logits + self[scene.part_logits.bias], axis=-1)

    def frame(self, scene, image):
        """Positions, look, log light, thumbnail, and how loose the parts are."""
        image = pooled(image, 32)
        background = self[scene.foreground.background] + 0.1
        ratios = (pooled(image + 0.1, 8) / pooled(background, 8)).reshape(64, -1)
        light = np.sort(ratios, axis=0)[32]
        residual = image + 0.1 - light * background
        noise, typical = self[scene.foreground.levels] ** 2
        energy = np.maximum(np.mean(residual**2, axis=-1, keepdims=True) - noise, 0)
        strength = np.maximum(energy - typical / 100, 0)
        mask = strength / (strength + typical / 16 + 4 * noise)
        usual, usual_look = self[scene.usual_mass], self[scene.usual_look]
        colours = 2 * (image - usual_look[3:] / 3) / self[scene.colour_scale]
        shares = self.part_shares(scene, np.dstack([mask, mask * colours])) * pooled(mask, 16)

        def presence(mass):
            return mass**2 / (mass**2 + (0.05 * usual) ** 2)

        def log_area(mass):
            return np.log(np.hypot(mass / usual, 0.05))

        mass, centre, spread, rest = moments(mask, image)
        gains = 2 * expit(6 * self[scene.gain_logits])
        positions = [gains[:3] * np.r_[3 * presence(mass) * centre, 2 * log_area(mass)]]
        look, looseness = [log_area(mass), presence(mass) * (rest - usual_look)], 0
        for gain, share in zip(gains[3:], np.moveaxis(shares, -1, 0), strict=True):
            own_mass, own_centre, own_spread, rest = moments(share, pooled(image, 16))
            own_centre = np.average([own_centre, centre], 0, [own_mass, 0.05 * mass])
            positions.append(1.65 * gain * presence(mass) * own_centre)
            look += [log_area(4 * own_mass), presence(own_mass) * (rest - usual_look)]
            looseness += presence(mass) * own_mass / mass * np.log(own_spread / spread)
        cells = pooled(residual * energy / (energy + noise), 8).ravel()
        cells = (cells - self[scene.thumbnail_mean]) / self[scene.thumbnail_scale]
        return np.hstack(positions), np.hstack(look), np.log(light), cells, looseness

    def scene_codes(self, scene, images):
        frames = [self.frame(scene, image) for image in images]
        positions, look, light, cells, looseness = map(np.array, zip(*frames, strict=True))

        def noisy(features, size):
            return features + size * np.tile(
                self.draw((len(images) // 3, features.shape[1])), (3, 1)
            )

        cells = noisy(cells, 0.3)
        of_look = self.perceptron(scene.of_look, np.c_[noisy(look, 0.08), 3 * noisy(light, 0.03)])
        of_cells = self.perceptron(scene.of_thumbnail, cells)
        cost = looseness.mean() + 0.1 * np.abs(self[scene.places.kernel]).sum()
        for weight, codes in ((0.3, of_cells), (0.02, of_look)):
            cost += weight * np.sqrt(codes.var(axis=0) + 1e-6).sum()
        codes = np.c_[positions, self.dense(scene.places, cells), of_look + of_cells]
        return codes, cost, look[: len(images) // 3, 2:7]

    def loss(self, views, sparsity):
        network, count = self.model.encoder.layers[1], len(views[0])
        is_image = views[0].ndim > 2
        if is_image:
            codes, cost, look = self.scene_codes(network, np.concatenate(views))
            views = [np.array([pooled(image, 16).ravel() for image in view]) for view in views]
        else:
            codes, cost = self.perceptron(network, np.concatenate(views)), 0
        first, second, third = np.split(codes, 3)
        apart = np.array([[np.linalg.norm(a - b) for b in views[2]] for a in views[0]])
        contrastive = 0
        for row in range(count):
            rivals = (apart[row] > 0.15 * apart.mean()) | (np.arange(count) == row)
            logits = -2 * np.abs(first[row] - third).sum(axis=1)
            contrastive += (logsumexp(logits[rivals]) - logits[row]) / count
        moves = (second - first)[:, 3:] if is_image else np.r_[second - first, third - first]
        density = sum(np.abs(move).sum() - np.sqrt(move @ move + 1e-8) for move in moves) / count
        jittered = first + 0.3 * self.draw(first.shape)
        targets = views[0] - views[0].mean(axis=0)
        drawn = self.perceptron(self.model.thumbnail_decoder, jittered)
        unexplained = np.mean((drawn - targets / targets.std()) ** 2)
        if is_image:
            errors = self.perceptron(self.model.look_decoder, jittered[:, -8:]) - look
            cost += 1.25 * np.sum(errors**2) / count
        return contrastive / 2 + sparsity * density + 5 * unexplained + cost
