"""Weight Maximization as Chung (2022) states it: whole layers, one backward sweep a step, float64.

It shares no code with the package. Weights are `[unit, input]`, the bias last.
"""

import numpy as np


def sigmoid(a):
    return 1 / (1 + np.exp(-a))


class Ascent:
    """Adam or plain SGD on one matrix. `rate` is a function of the step."""

    def __init__(self, W, rate, adam=True):
        self.W, self.rate, self.adam = np.array(W, float), rate, adam
        self.m = self.v = self.t = 0

    def climb(self, G):
        rate, self.t = self.rate(self.t), self.t + 1
        if self.adam:
            self.m, self.v = 0.9 * self.m + 0.1 * G, 0.999 * self.v + 0.001 * G**2
            G = self.m / (1 - 0.9**self.t) / (np.sqrt(self.v / (1 - 0.999**self.t)) + 1e-8)
        self.W = self.W + rate * G


class Actor:
    """Bernoulli layers under a softmax. `chances(layer, step)` gives the uniform draws."""

    def __init__(self, layers, chances, temperatures, trace_decay, weight_decay, broadcast):
        self.layers, self.chances, self.temperatures = layers, chances, temperatures
        self.trace_decay, self.weight_decay, self.broadcast = trace_decay, weight_decay, broadcast
        self.G = [np.zeros_like(layer.W) for layer in layers]
        self.forget()

    def forget(self):
        self.z = [0] * len(self.layers)

    def act(self, h, step):
        for depth, (layer, T) in enumerate(zip(self.layers, self.temperatures, strict=True)):
            layer.climb(self.G[depth] - 2 * self.weight_decay * layer.W)
            x, u = np.append(h, 1), self.chances(depth, step)
            if layer is self.layers[-1]:
                odds = np.exp(np.append(layer.W @ x / T, 0))
                p = (odds / odds.sum())[:-1]
                action = int((np.cumsum(p) <= u).sum())
                h = np.arange(len(p)) == action
            else:
                p = sigmoid(layer.W @ x / T)
                h = u < p
            self.z[depth] = self.trace_decay * self.z[depth] + np.outer((h - p) / T, x)
        return action

    def learn(self, R):
        for depth in reversed(range(len(self.layers))):
            self.G[depth] = R * self.z[depth]
            if not self.broadcast:
                R = 2 * (self.layers[depth].W * self.G[depth]).sum(axis=0)[:-1, None]


class Critic:
    """Softplus layers under a linear output, trained by TD(λ)."""

    def __init__(self, layers, discount, td_lambda):
        self.layers, self.discount, self.td_lambda = layers, discount, td_lambda
        self.z = [np.zeros_like(layer.W) for layer in layers]
        self.value = 0

    def evaluate(self, h):
        """The value of an observation, and its gradient in each layer."""
        inputs, drives = [], []
        for layer in self.layers:
            inputs.append(np.append(h, 1))
            drives.append(layer.W @ inputs[-1])
            h = np.logaddexp(0, drives[-1])
        slope, gradients = np.ones(1), []
        for depth in reversed(range(len(self.layers))):
            gradients.insert(0, np.outer(slope, inputs[depth]))
            if depth:
                slope = slope @ self.layers[depth].W[:, :-1] * sigmoid(drives[depth - 1])
        return drives[-1].item(), gradients

    def error(self, reward, observation, terminated):
        ahead = 0 if terminated else self.evaluate(observation)[0]
        return reward + self.discount * ahead - self.value

    def learn(self, error, observation, new_episode):
        self.value, gradients = self.evaluate(observation)
        decay = 0 if new_episode else self.discount * self.td_lambda
        for depth, layer in enumerate(self.layers):
            layer.climb(error * self.z[depth])
            self.z[depth] = decay * self.z[depth] + gradients[depth]


def train(env, actor, critic, steps):
    """The returns of the episodes that end within `steps`."""
    returns, (observation, _) = [0], env.reset()
    if critic:
        critic.learn(0, observation, new_episode=True)
    for step in range(steps):
        observation, reward, terminated, truncated, _ = env.step(actor.act(observation, step))
        returns[-1] += reward
        R = critic.error(reward, observation, terminated) if critic else reward
        actor.learn(R)
        if ended := terminated or truncated:
            returns.append(0)
            observation, _ = env.reset()
            actor.forget()
        if critic:
            critic.learn(R, observation, ended)
    return returns[:-1]
