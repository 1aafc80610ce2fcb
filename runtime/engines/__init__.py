"""The engines that drive a society: one compiled loop, or a trio task for each agent."""
